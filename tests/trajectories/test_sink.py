"""Appending and pruning."""

import json
import os
from datetime import datetime, timedelta

import pytest

import opentelemetry_prism as prism
from opentelemetry_prism.backports import UTC
from opentelemetry_prism.journal import locks
from opentelemetry_prism.trajectories import sink
from tests.support.processes import otel_prism_json, start_app

NOW = datetime(2030, 6, 1, tzinfo=UTC)


def line(days_ago, **more):
    record = {"ts": (NOW - timedelta(days_ago)).isoformat(), "event": "agent_trajectory", **more}
    return json.dumps(record).encode() + b"\n"


def test_append_masks_and_bounds_a_record_of_the_callers_own(trajectories):
    steps = [{"kind": "tool_result", "content": "sk-" + "a" * 30 + " " + "b" * 9000}] * 100
    assert prism.trajectories.append({"repo": "shop", "stage": None, "steps": steps})
    (record,) = trajectories()
    assert record.keys() == {"ts", "event", "version", "repo", "steps"}
    assert len(record["steps"]) == 100
    assert record["steps"][0]["content"] == f"*** {'b' * 1996}...[5004 chars elided]...{'b' * 2000}"
    assert trajectories.path.stat().st_size <= 200_000


def test_append_is_false_when_off_or_failing(tmp_path, internal_errors):
    assert not prism.trajectories.append({"repo": "shop"})
    assert not prism.trajectories.append({"repo": "shop"}, tmp_path)
    assert not prism.trajectories.append({"other": ["x" * 4000] * 60}, tmp_path / "file")
    assert [type(error) for error in internal_errors] == [IsADirectoryError, ValueError]
    internal_errors.clear()


def test_a_rotated_file_is_made_again_and_a_torn_line_is_left_behind(trajectories):
    prism.trajectories.append({"issue": 1})
    trajectories.path.rename(rotated := trajectories.path.with_suffix(".1"))
    prism.trajectories.append({"issue": 2})
    assert [record["issue"] for record in trajectories()] == [2]
    rotated.write_bytes(b'{"ts": "20')
    prism.trajectories.append({"issue": 3}, rotated)
    assert json.loads(rotated.read_bytes().splitlines()[1])["issue"] == 3


def test_a_lock_that_is_never_released_loses_no_record(trajectories, monkeypatch):
    monkeypatch.setattr(sink, "_LOCK_SECONDS", 0.01)
    trajectories.path.parent.mkdir()
    with locks.lock(sink.lock_path(trajectories.path)):
        assert prism.trajectories.append({"issue": 1})
    assert len(trajectories()) == 1


def test_prune_keeps_all_else_byte_for_byte_with_mode_and_owner(tmp_path):
    path, link = tmp_path / "file.jsonl", tmp_path / "link.jsonl"
    kept = [
        line(89),
        b"\xff not json\r\n",
        b"\n",
        line(200, event="other"),
        line(200, ts="soon"),
        b"x" * (9 << 20) + b"\n",
    ]
    path.write_bytes(
        b"".join([b"\xef\xbb\xbf" + line(91), *kept, line(100, ts="2020-01-01 10:00"), b'{"torn'])
    )
    path.chmod(0o640)
    link.symlink_to(path)
    if os.getuid() == 0:
        os.chown(path, 1234, 5678)
    before = path.stat()
    assert prism.trajectories.prune(link, now=NOW) == 2
    assert path.read_bytes() == b"".join([*kept, b'{"torn'])
    for after in (path.stat(), sink.lock_path(path).stat()):
        assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
    assert link.is_symlink()
    assert {each.name for each in tmp_path.iterdir()} == {"file.jsonl", "file.jsonl.lock", "link.jsonl"}


@pytest.mark.parametrize(("days", "removed"), [("0", 0), ("-5", 0), ("30", 1), ("100000", 0), ("many", 1)])
def test_the_retention_comes_from_its_variable(tmp_path, days, removed):
    (path := tmp_path / "file").write_bytes(line(9000))
    variables = {"OTEL_PRISM_TRAJECTORY_LOG_PATH": path, "OTEL_PRISM_TRAJECTORY_RETENTION_DAYS": days}
    assert otel_prism_json("trajectories", "prune", **variables) == {"removed": removed}


def test_pruning_a_missing_file_makes_none(tmp_path):
    assert prism.trajectories.prune(tmp_path / "none") == prism.trajectories.prune() == 0
    assert list(tmp_path.iterdir()) == []


def test_no_record_is_lost_while_four_processes_append_and_two_prune(trajectories):
    appender = """
        import os, time, opentelemetry_prism as prism
        for number in range(300):
            assert prism.trajectories.append({"run_id": f"{os.getpid()}-{number}", "output": "x" * 300})
            assert prism.trajectories.append({"ts": "2001-01-01T00:00:00Z"})
            time.sleep(0.003)
    """
    pruner = """
        import select, sys, opentelemetry_prism as prism
        removed = 0
        print(flush=True)
        while not select.select([sys.stdin], [], [], 0)[0]:
            removed += prism.trajectories.prune()
        print(removed)
    """
    pruners = [start_app(pruner, instrument=False) for _ in range(2)]
    for process in pruners:
        process.stdout.readline()
    appenders = [start_app(appender, instrument=False) for _ in range(4)]
    assert [process.communicate()[1] for process in appenders] == [""] * 4
    meanwhile = sum(int(process.communicate()[0]) for process in pruners)
    assert meanwhile > 600
    assert meanwhile + prism.trajectories.prune() == 1200
    wanted = [f"{process.pid}-{number}" for process in appenders for number in range(300)]
    assert sorted(record["run_id"] for record in trajectories()) == sorted(wanted)


def test_pruning_a_pipe_is_an_error_and_no_wait(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="Not a regular file"):
        prism.trajectories.prune(tmp_path / "pipe")
