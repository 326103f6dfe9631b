import os
import shutil
import time

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.drop_counts import Drop, DropCounts, read_counts
from opentelemetry_prism.journal.format import Kind, Source, frame
from opentelemetry_prism.journal.retention import Limits, sweep
from opentelemetry_prism.journal.writer import Writer
from tests.support.pipeline import emit, pipeline, stored
from tests.support.processes import otel_prism_json, run_app

CAP = 65536


def files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def leave_unsent(monkeypatch, receiver, count):
    receiver.stop()
    source = f"""
        import os
        from opentelemetry import trace
        for number in range({count}):
            trace.get_tracer("app").start_span(f"span-{{number}}").end()
        os._exit(0)
    """
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
    run_app(source, OTEL_BSP_MAX_EXPORT_BATCH_SIZE=10**6)
    receiver.start()


def test_the_cap_holds_across_processes_and_counts_each_drop_once(monkeypatch, receiver, journal_dir):
    monkeypatch.setenv("OTEL_PRISM_JOURNAL_MAX_BYTES", str(CAP))
    for _ in range(2):
        leave_unsent(monkeypatch, receiver, 1000)
    assert sum(map(len, files(journal_dir).values())) <= CAP
    sent = otel_prism_json("flush")["sent"]
    assert read_counts(journal_dir).dropped == {"journal_full": 2000 - sent}


def test_a_sweep_removes_the_old_index_and_neither_counts_nor_removes_the_store(monkeypatch, journal_dir):
    with pipeline(monkeypatch) as provider:
        emit(provider, 100)
    for name in ("index-none-none-0-1", "store-1.sqlite"):
        (journal_dir / name).write_bytes(bytes(CAP))
    sweep(journal_dir, Limits(CAP, 3600), DropCounts(journal_dir))
    assert [len(list(journal_dir.glob(name))) for name in ("index*", "store*")] == [0, 1]
    assert len(stored(journal_dir)) == 100


@pytest.mark.parametrize("as_on_windows", [False, True])
def test_expired_spans_are_counted_once_and_their_slot_goes(
    monkeypatch, receiver, journal_dir, as_on_windows
):
    monkeypatch.setattr("opentelemetry_prism.journal.retention._OPEN_FILES_CANNOT_MOVE", as_on_windows)
    leave_unsent(monkeypatch, receiver, 10)
    for path in journal_dir.glob("*/*.seg"):
        os.utime(path, (time.time() - 7200,) * 2)
    monkeypatch.setattr("opentelemetry_prism.guard.error_listeners", [])
    for _ in range(2):
        sweep(journal_dir, Limits(CAP, 3600), DropCounts(journal_dir))
    assert read_counts(journal_dir).dropped == {"expired": 10}
    assert not any(path.is_dir() for path in journal_dir.iterdir())


def test_a_flipped_bit_and_a_torn_tail_cost_one_span_each(monkeypatch, receiver, journal_dir):
    leave_unsent(monkeypatch, receiver, 10)
    (path,) = journal_dir.glob("*/*.seg")
    path.write_bytes(path.read_bytes().replace(b"span-4", b"span-5")[:-3])
    for _ in range(2):
        otel_prism_json("flush")
    assert receiver.names == [f"span-{number}" for number in (0, 1, 2, 3, 5, 6, 7, 8)]
    assert read_counts(journal_dir).dropped == {"damaged": 2}


@pytest.mark.parametrize("cap", [CAP * 2, 1 << 28])
def test_a_deleted_directory_comes_back_with_the_open_segment(monkeypatch, receiver, journal_dir, cap):
    with pipeline(monkeypatch, receiver, OTEL_PRISM_JOURNAL_MAX_BYTES=cap) as provider:
        names = emit(provider, 5, "before")
        shutil.rmtree(journal_dir)
        names += emit(provider, 100, "after")
        assert provider.force_flush()
    assert sorted(receiver.names) == sorted(names)
    assert len(stored(journal_dir)) == 105


def test_a_full_disk_costs_one_warning_and_no_span(journal_dir):
    source = """
        import os, resource, time
        from opentelemetry import trace
        def emit(count):
            for _ in range(count):
                trace.get_tracer("app").start_span("span").end()
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, -1))
        emit(100)
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        time.sleep(2.1)
        emit(1)
        os._exit(0)
    """
    assert run_app(source).stderr.count("cannot be written") == 1
    assert len(stored(journal_dir)) == 101


def test_an_unusable_directory_costs_one_warning_and_no_span(receiver, tmp_path):
    (tmp_path / "file").touch()
    source = "from opentelemetry import trace; trace.get_tracer('app').start_span('span').end()"
    result = run_app(
        source, OTEL_PRISM_DIR=tmp_path / "file/journal", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url
    )
    (line,) = result.stderr.splitlines()
    assert "OTEL_PRISM_DIR" in line
    assert receiver.names == ["span"]


def test_a_newer_format_is_left_untouched(monkeypatch, journal_dir, caplog):
    slot = journal_dir / "none-none-0"
    slot.mkdir(parents=True)
    (slot / "0000000000001.seg").write_bytes(frame(Kind.VERSION, 0, 0, b"\2\0\0\0") + b"future")
    os.utime(slot / "0000000000001.seg", (1, 1))
    (journal_dir / "counts.json").write_text('{"version": 2}')
    before = files(slot)
    with pipeline(monkeypatch) as provider:
        emit(provider, 1)
    DropCounts(journal_dir).drop(Drop.EXPIRED, warn=False)
    assert (files(slot), (journal_dir / "counts.json").read_text()) == (before, '{"version": 2}')
    assert caplog.text.count("newer format 2") == 1


def test_hundreds_of_short_writers_leave_few_files(journal_dir):
    for number in range(200):
        writer = Writer(journal_dir, [], Limits(1 << 28, 3600), DropCounts(journal_dir))
        span = Span(trace_id=bytes(16), span_id=number.to_bytes(8, "big"))
        writer.append(Entry(Kind.SPAN, Source(), span.SerializeToString()))
        writer.release()
    assert len(stored(journal_dir)) == 200
    assert len(files(journal_dir)) < 10


def test_a_deletion_counts_exactly_the_spans_that_it_takes(
    monkeypatch, receiver, journal_dir, internal_errors
):
    variables = {"OTEL_PRISM_JOURNAL_MAX_BYTES": CAP * 2, "OTEL_BSP_SCHEDULE_DELAY": 60000}
    with pipeline(monkeypatch, receiver, **variables) as provider:
        emit(provider, 10, "sent")
        assert provider.force_flush()
        emit(provider, 200)
        shutil.rmtree(journal_dir)
        emit(provider, 100, "after")
        assert not provider.force_flush()
    assert read_counts(journal_dir).dropped == {"deleted": 310 - len(receiver.spans)}
    internal_errors.clear()
