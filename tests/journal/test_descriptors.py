"""An app may close our files, or give up the right to their directory."""

import os
import textwrap

import pytest

from tests.support.pipeline import stored
from tests.support.processes import otel_prism, otel_prism_json, run_app

PRELUDE = """
import os, sys
import opentelemetry_prism as prism
from opentelemetry import trace
flush = trace.get_tracer_provider().force_flush
def emit(count):
    for _ in range(count):
        trace.get_tracer("app").start_span("span").end()
"""


def run(source, **variables):
    return run_app(
        PRELUDE + textwrap.dedent(source), OTEL_METRICS_EXPORTER="none", PYTHONWARNINGS="ignore", **variables
    )


@pytest.mark.parametrize("then", ["emit(9)", "flush(); emit(9)", "os.fork() and os.wait() and emit(9)"])
def test_files_that_take_our_descriptors_numbers_are_left_alone(then, tmp_path, journal_dir):
    export = tmp_path / "export.jsonl"
    source = f"""
        import fcntl
        parent, run = os.getpid(), prism.agent("open meanwhile").start()
        emit(1)
        flush()
        os.closerange(3, 256)
        files = [open(f"{tmp_path}/app-{{number}}", "wb", buffering=0) for number in range(12)]
        for file in files:
            fcntl.flock(file, fcntl.LOCK_EX)
        {then}
        if os.getpid() == parent:
            run.end()
            trace.get_tracer_provider().shutdown()
        for file in files:
            file.write(b"app")
            try:
                fcntl.flock(open(file.name), fcntl.LOCK_EX | fcntl.LOCK_NB)
                print("unlocked")
            except BlockingIOError:
                pass
        sys.stdout.flush()
        os._exit(0)
    """
    result = run(source, OTEL_PRISM_EXPORT_FILE=export)
    assert (result.stdout, result.stderr) == ("", "")
    assert {path.read_bytes() for path in tmp_path.glob("app-*")} == {b"app" * (1 + ("fork" in then))}
    otel_prism("flush", OTEL_PRISM_EXPORT_FILE=export)
    assert sorted(span.name for span in stored(journal_dir)) == [
        "invoke_agent open meanwhile",
        *["span"] * 10,
    ]
    assert (export.read_text().count('"spanId"'), "prism.lost" in export.read_text()) == (11, False)


# Only root can change its user. Anyone else loses the directory by taking away its permissions.
LOSE_ACCESS = "os.setuid(65534)" if os.geteuid() == 0 else "os.chmod(os.environ['OTEL_PRISM_DIR'], 0)"


def test_a_process_that_loses_its_directory_delivers_every_span_once(receiver, journal_dir):
    source = f"""
        with prism.agent("open meanwhile"):
            emit(1)
            flush()
            emit(14)
            {LOSE_ACCESS}
            emit(5000)
    """
    (warning,) = run(source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url).stderr.splitlines()
    assert "Permission denied" in warning and "OTEL_PRISM_DIR" in warning
    assert len(receiver.spans) == 5016
    journal_dir.chmod(0o700)
    assert otel_prism_json("flush", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)["sent"] == 0
