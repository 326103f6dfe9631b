"""Each of these differs between Python 3.10 and 3.14 unless `backports` evens it out."""

import contextvars
import inspect
import json
import sys
import threading
from datetime import datetime

from opentelemetry import context

from opentelemetry_prism.backports import UTC, StrEnum, parse_datetime, signature
from opentelemetry_prism.tracing import threads
from tests.support.processes import run_app


def test_a_text_enum_is_its_value_wherever_it_is_written():
    class Colour(StrEnum):
        RED = "red"

    assert (str(Colour.RED), f"{Colour.RED:>4}", json.dumps(Colour.RED)) == ("red", " red", '"red"')


def test_a_time_may_end_in_z_and_have_any_fraction():
    assert parse_datetime("2026-01-02T03:04:05.123456789Z") == datetime(2026, 1, 2, 3, 4, 5, 123456, UTC)


def test_a_signature_may_name_a_type_that_only_a_checker_sees():
    scope = {}
    annotation = "Unseen" if sys.version_info >= (3, 14) else "'Unseen'"
    exec(f"def tool(city: {annotation}): ...", scope)
    assert signature(scope["tool"]).bind("Oslo").arguments == {"city": "Oslo"}


def test_a_context_that_the_app_gives_a_thread_is_kept():
    key, seen, own = context.create_key("whose"), [], contextvars.Context()
    own.run(context.attach, context.set_value(key, "own"))

    def work():
        seen.append(context.get_value(key))

    if "context" in inspect.signature(threading.Thread).parameters:
        thread = threading.Thread(target=work, context=own)
    else:
        thread = threading.Thread(target=own.run, args=(work,))
    threads.hold(thread)
    token = context.attach(context.set_value(key, "starter's"))
    try:
        thread.start()
    finally:
        context.detach(token)
        threads.release(thread)
    thread.join()
    assert seen == ["own"]


def test_the_way_that_errors_are_printed_is_left_alone():
    source = """
        import sys, opentelemetry_prism as prism
        try:
            with prism.tool("t"):
                raise KeyboardInterrupt
        except KeyboardInterrupt:
            print(sys.excepthook is sys.__excepthook__)
    """
    assert run_app(source).stdout == "True\n"
