"""A killed run ends about when its process died."""

import time

import pytest

import opentelemetry_prism as prism
from opentelemetry_prism.journal.format import Kind, scan
from tests.support.processes import otel_prism, run_app, start_app
from tests.support.receiver import wait_until

QUICK = "from opentelemetry_prism.journal import ticks\nticks.SECONDS = 0.02\n"
GEVENT = "from gevent import monkey\nmonkey.patch_all()\n"
SET_UP = "import os, time, opentelemetry_prism as prism\nprism.configure(instrument=False)\n"
HANG = "with prism.agent('hung'):\n    os.read(0, 1)\n"


def signs(directory):
    records = (x for path in directory.rglob("*.seg") for x in scan(path.read_bytes(), complete=False))
    return [record.time for record in records if record.kind == Kind.ALIVE]


@pytest.mark.parametrize("before", ["", GEVENT], ids=["threads", "gevent"])
def test_a_hung_run_ends_at_the_last_sign_of_life_here_and_at_the_backend(receiver, journal_dir, before):
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    with start_app(before + QUICK + SET_UP + HANG, instrument=False, **endpoint) as app:
        wait_until(lambda: len(signs(journal_dir)) >= 10)
        app.kill()
    last = max(signs(journal_dir))
    (run,) = prism.timeline.open_journal().runs()
    assert (run.status, run.start_ms + run.duration_ms) == ("lost", pytest.approx(last / 1e6, abs=0.01))
    assert run.duration_ms >= 200
    otel_prism("flush", **endpoint)
    assert [span.end_time_unix_nano for span in receiver.spans] == [last]


def test_signs_stop_while_nothing_is_open_and_come_again(journal_dir):
    idle = "prism.agent('first').start().end()\nprint(flush=True)\nos.read(0, 1)\n"
    with start_app(QUICK + SET_UP + idle + HANG, instrument=False) as app:
        app.stdout.readline()
        before = signs(journal_dir)
        time.sleep(0.2)
        assert signs(journal_dir) == before
        print(file=app.stdin, end="x", flush=True)
        wait_until(lambda: len(signs(journal_dir)) >= len(before) + 3)
        app.kill()


def test_signs_alone_keep_to_the_cap(journal_dir):
    source = QUICK.replace("0.02", "0") + SET_UP + HANG
    with start_app(source, instrument=False, OTEL_PRISM_JOURNAL_MAX_BYTES=65536) as app:
        wait_until(lambda: any(journal_dir.rglob("*.seg")))
        first = min(journal_dir.rglob("*.seg"))
        wait_until(lambda: not first.exists())
        app.kill()
    assert sum(path.stat().st_size for path in journal_dir.rglob("*.seg")) <= 65536
    assert [run.name for run in prism.timeline.open_journal().runs()] == ["hung"]


def test_a_kill_before_a_segments_first_write_hides_no_open_span(receiver, journal_dir):
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    with start_app(QUICK + SET_UP + HANG, instrument=False, **endpoint) as app:
        wait_until(lambda: signs(journal_dir))
        app.kill()
    (segment,) = journal_dir.rglob("*.seg")
    segment.with_stem(str(int(segment.stem) + 1)).touch()
    assert [(run.name, run.status) for run in prism.timeline.open_journal().runs()] == [("hung", "lost")]
    run_app(SET_UP + "prism.agent('next').start().end()", instrument=False, **endpoint)
    assert sorted(span.name for span in receiver.spans) == ["invoke_agent hung", "invoke_agent next"]
    assert [run.name for run in prism.timeline.open_journal().runs()] == ["next", "hung"]


def test_gevent_does_not_wait_for_the_signs():
    source = GEVENT + SET_UP + "import gevent\nwith prism.agent('a'):\n    print(gevent.wait(timeout=20))"
    assert run_app(source, instrument=False).stdout.strip() == "True"
