"""An error that failed a GenAI span is content after its span and its trace have ended."""

import gc
import re
import weakref
from importlib.util import find_spec

import pytest

import opentelemetry_prism as prism
from opentelemetry_prism.libraries import FRAMEWORKS, LIBRARIES
from opentelemetry_prism.privacy import failed_errors
from tests.integrations.subject import OFFLINE
from tests.support.model_server import ModelServer, Reply
from tests.support.processes import run_app

LOGGING = """
import logging, warnings
from tests.support.loopback import refuse_other_hosts
refuse_other_hosts()
warnings.simplefilter("ignore")
if not any("opentelemetry" in type(handler).__module__ for handler in logging.root.handlers):
    from tests.support.logs import Handler
    logging.root.addHandler(Handler())
log = logging.getLogger("shop")
"""
APP = """
import openai, opentelemetry_prism as prism
from opentelemetry import trace
from tests.support.groups import BaseExceptionGroup

def model():
    openai.OpenAI().chat.completions.create(model="m", messages=[])

def stream():
    list(openai.OpenAI().chat.completions.create(model="m", messages=[], stream=True))

def library():
    with trace.get_tracer("acme").start_as_current_span("chat", attributes={"gen_ai.system": "x"}):
        raise ValueError("no:\\nthe library says " + "canary".upper())

def short():
    with prism.tool("look_up"):
        raise KeyError("canary".upper())

def caught(function):
    try:
        function()
    except BaseException as error:
        return error

for failing in (model, model, stream, library, short):
    try:
        failing()
    except Exception as error:
        log.exception("failed")
        log.error("failed: %s", error, extra={"why": repr(error)})
        kept = error
    def cause():
        raise RuntimeError("wrapped") from kept
    def context():
        try:
            raise kept
        except Exception:
            raise RuntimeError("wrapped")
    def group():
        raise BaseExceptionGroup("several", [kept])
    for later in (kept, *map(caught, (cause, context, group))):
        log.error("AFTERWARDS".lower(), exc_info=later)
        def request():
            with trace.get_tracer("shop").start_as_current_span("request"):
                raise later
        caught(request)
log.error("other", exc_info=caught(lambda: int("an unrelated fault")))
"""


def sent(receiver, signal):
    return b"".join(request.body for request in receiver.requests if request.path.endswith(signal))


def run(source, receiver, server):
    run_app(LOGGING + source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, **OFFLINE | server.environment())


def test_the_error_stays_content_wherever_it_is_logged_or_recorded(receiver):
    with ModelServer() as server:
        server.script(Reply(status=400, error="Bad prompt: CANARY"))
        server.script(Reply(status=403, body=b"A gateway refuses CANARY"))
        server.script(Reply(fault="error", error="The stream broke at CANARY"))
        run(APP, receiver, server)
    logs = sent(receiver, "logs")
    assert re.findall(rb"(?s).{0,80}CANARY", logs + sent(receiver, "traces")) == []
    assert receiver.names.count("request") == logs.count(b"afterwards") == 20
    assert b"BadRequestError" in logs
    assert b"an unrelated fault" in logs


def test_litellms_debug_lines_and_errors_lose_their_text(receiver):
    if not find_spec("litellm"):  # Importing it here would fetch its price table.
        pytest.skip("litellm is not installed")
    app = """
import os, litellm
logging.root.setLevel(logging.DEBUG)
logging.getLogger("LiteLLM").setLevel(logging.DEBUG)
messages = [{"role": "user", "content": "CANARY"}]
for _ in range(2):
    try:
        litellm.completion("openai/gpt-4o", messages, api_base=os.environ["OPENAI_BASE_URL"])
    except litellm.BadRequestError as error:
        log.error("failed: %s", error)
"""
    with ModelServer() as server:
        server.script(Reply(), Reply(status=400, error="Bad prompt: CANARY"))
        run(app, receiver, server)
    assert b"failed: ***" in sent(receiver, "logs")
    assert b"LiteLLM" in sent(receiver, "logs")
    assert b"CANARY" not in sent(receiver, "logs")


@pytest.mark.parametrize("library", (LIBRARIES | FRAMEWORKS).values(), ids=LIBRARIES | FRAMEWORKS)
def test_a_traced_librarys_logger_loses_its_text(library):
    assert library.loggers
    for name in library.loggers:
        logger = name.replace("*", "x") + ".child"
        assert "CANARY" not in repr(prism.GenAIAttributeFilter().filter_log(logger, None, 0, "CANARY", {}))


def test_an_exception_is_neither_kept_alive_nor_changed():
    class UnprintableError(Exception):
        def __str__(self):
            raise TypeError

    error = UnprintableError("a text that quotes the prompt")
    failed_errors.add(error)
    assert vars(error) == {}
    assert failed_errors.find("so: a text that quotes the prompt") == 4
    alive = weakref.ref(error)
    del error
    gc.collect()
    assert alive() is None


def test_the_texts_are_bounded_and_the_newest_are_kept():
    for number in range(2 * failed_errors.MAX_TEXTS + 100):
        failed_errors.add_text(f"{number:06} is not a known order")
    assert failed_errors.find("000000 is not a known order") is None
    assert failed_errors.find(f"so: {failed_errors.MAX_TEXTS + 100:06} is not a known order") == 4
