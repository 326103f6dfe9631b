import json
import signal
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opentelemetry_prism import settings
from opentelemetry_prism.agent_clis.json_values import Located
from opentelemetry_prism.agent_clis.runs import Given
from opentelemetry_prism.ingest.importer import Importer
from opentelemetry_prism.ingest.streams import StreamImporter
from opentelemetry_prism.timeline.journal import open_journal
from opentelemetry_prism.trajectories import draft
from tests.agent_clis import stories
from tests.agent_clis.stories import STORIES, lines
from tests.support.processes import BIN, environment, otel_prism, otel_prism_json
from tests.support.receiver import wait_until

each_backend = pytest.mark.parametrize("backend", STORIES)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_PRISM_TRAJECTORY_LOG_PATH", str(tmp_path / "trajectories.jsonl"))
    return tmp_path / "trajectories.jsonl"


def load(frames, *flags, **variables):
    return otel_prism_json("import", "-", *flags, stdin=lines(frames), **variables)


def records(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def runs():
    return otel_prism_json("runs")["runs"]


def durations(directory):
    return {span.name.split()[0]: span.duration_ns for span in open_journal(directory).spans()}


class Agent:
    """Prints frames into a real pipe, and waits for each to come out of the far end."""

    def __init__(self):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen([BIN / "otel-prism", "import", "-"], env=environment(), **pipes)

    def say(self, frames, pause=0.3):
        for frame in frames:
            self.process.stdin.write(line := lines([frame]).encode())
            self.process.stdin.flush()
            assert self.process.stdout.readline() == line
            time.sleep(pause)

    def end(self, number=None):
        with self.process as process:
            if number:
                process.send_signal(number)
                process.wait()
            return process.communicate()[1].decode()


@each_backend
def test_a_stream_gives_spans_without_content_and_one_record(backend, file, journal_dir, tmp_path):
    frames = STORIES[backend]("CANARY")
    on = {
        "OTEL_PRISM_EXPORT_FILE": tmp_path / "out",
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true",
    }
    first, again = (load(frames, "--prompt", "CANARY", "--role", "coder", **on) for _ in range(2))
    assert (again["new"], again["known"], again["trajectories"]["known"]) == (0, first["new"], 1)
    (run,), (record,) = runs(), records(file)
    assert (run["run_id"], run["trace_id"]) == (record["run_id"], record["trace_id"])
    assert (run["name"], run["status"], run["tool_calls"], run["session"]) == ("coder", "succeeded", 1, "s1")
    assert run["usage"] == {"input_tokens": 206, "output_tokens": 40, "cache_read_tokens": 200}
    assert record["output"] == "CANARY"
    kept = [tmp_path / "out", *filter(lambda path: path.is_file(), journal_dir.rglob("*"))]
    assert not [path for path in kept if b"CANARY" in path.read_bytes()]
    table = otel_prism("window", "--to", int(run["start_ms"]) + 10_000).stdout
    assert [line.split()[-2:] for line in table.splitlines() if line.startswith("coder")] == [["206", "40"]]


@each_backend
def test_numbers_written_as_text_give_the_same_spans(backend, tmp_path):
    frames = STORIES[backend]()
    load(frames, "--dir", tmp_path / "plain")
    load(json.loads(json.dumps(frames), parse_int=str, parse_float=str), "--dir", tmp_path / "text")
    plain, text = (
        [(span.operation, span.status, span.duration_ns) for span in open_journal(tmp_path / name).spans()]
        for name in ("plain", "text")
    )
    assert plain and text == plain


def test_a_command_fails_with_any_exit_code_but_zero(journal_dir):
    codes = {"zero": 0, "text": "0", "one": 1, "signal": -9, "signal_as_text": "-9"}
    load(stories.item("completed", key, "command_execution", exit_code=code) for key, code in codes.items())
    spans = open_journal(journal_dir).spans()
    failed = {span.attributes["gen_ai.tool.call.id"] for span in spans if span.status == "failed"}
    assert failed == {"one", "signal", "signal_as_text"}


def test_a_subagent_adds_to_no_total_and_shows_no_part_as_its_whole(journal_dir):
    frames = stories.claude(tool="Agent")
    frames[3] |= {"tool_use_result": {"usage": {"input_tokens": 0, "output_tokens": 7}}}
    call = {"type": "tool_use", "id": "t2", "name": "Read"}
    load([*frames[:3], stories.assistant("sub", call, parent_tool_use_id="t1"), *frames[3:]])
    (run,) = runs()
    assert (run["usage"]["output_tokens"], run["cost"]["amount"], run["cost"]["partial"]) == (40, 0.25, False)
    spans = list(open_journal(journal_dir).spans())
    (launcher,) = (span.span_id for span in spans if span.name == "execute_tool Agent")
    assert [span.operation.usage.output_tokens for span in spans if span.parent_id == launcher] == [None] * 3


def test_with_the_file_off_none_appears_and_a_later_import_fills_it(tmp_path):
    assert "trajectories" not in load(stories.codex())
    assert [path.name for path in tmp_path.iterdir()] == ["journal"]
    report = load(stories.codex(), OTEL_PRISM_TRAJECTORY_LOG_PATH=tmp_path / "t")
    assert (report["new"], report["trajectories"]["new"]) == (0, 1)


def test_runs_of_one_session_stay_apart_even_in_one_file(file):
    resumed = [*stories.codex()[:-1], {"type": "turn.completed", "usage": {"input_tokens": 7}}]
    load([*stories.codex(), *resumed])
    assert load(resumed)["new"] == 0
    assert len(runs()) == len({record["run_id"] for record in records(file)}) == 2


def test_a_cut_copy_is_lost_until_a_longer_one_ends_it(file):
    assert load(stories.claude()[:3])["open"] == 2
    assert [run["status"] for run in runs()] == ["lost"]
    for frames in (stories.claude(), stories.claude()[:4]):
        load(frames)
    (run,) = runs()
    assert (run["status"], run["tool_calls"], run["usage"]["input_tokens"]) == ("succeeded", 1, 206)
    assert [record["status"] for record in records(file)] == ["lost", "succeeded"]


@pytest.mark.parametrize(
    ("backend", "run", "tool"),
    [("claude", 1.5, None), ("codex", None, None), ("agy", 1.5, 0.5), ("gemini", 6, 1)],
)
def test_a_burst_has_only_the_durations_that_it_states(backend, run, tool, journal_dir):
    otel_prism("import", "-", stdin=lines(STORIES[backend]()))
    found = durations(journal_dir)
    assert (found["invoke_agent"], found["execute_tool"]) == (run and run * 10**9, tool and tool * 10**9)


def test_a_live_pipe_is_passed_on_and_timed_as_it_arrives(journal_dir):
    agent = Agent()
    agent.say(stories.codex())
    assert "Spans: 2 new" in agent.end()
    found = durations(journal_dir)
    assert 0.2e9 < found["execute_tool"] < found["invoke_agent"] - 0.6e9
    assert load(stories.codex())["new"] == 0


def test_a_live_run_is_never_a_runaway():
    agent = Agent()
    agent.say(stories.claude()[:-1], pause=0.1)
    wait_until(lambda: any(run["turns"]["model"] for run in runs()))
    assert otel_prism_json("health", OTEL_PRISM_RUNAWAY_TURNS=1)["ok"]
    agent.end(None)


@pytest.mark.parametrize("number", [None, signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_live_run_shows_as_running_and_is_lost_if_cut_short(number, file):
    agent = Agent()
    agent.say(stories.claude()[:4], pause=0.1)
    deadline = time.monotonic() + 30
    while [(run["status"], run["tool_calls"]) for run in runs()] != [("running", 1)]:
        assert time.monotonic() < deadline
    agent.end(number)
    assert [(run["status"], run["tool_calls"]) for run in runs()] == [("lost", 1)]
    assert number == signal.SIGKILL or records(file)[0]["status"] == "lost"


@pytest.mark.parametrize(
    ("flags", "variables", "status"),
    [
        ((), {}, 0),
        (("--format", "gemini"), {}, 1),
        ((), {"OTEL_PRISM_DIR": "off"}, 1),
        ((), {"OTEL_PRISM_DIR": f"{__file__}/journal"}, 1),
        ((), {"OTEL_PRISM_TRAJECTORY_LOG_PATH": f"{__file__}/t.jsonl"}, 0),
    ],
)
def test_every_byte_is_passed_through_whatever_fails(flags, variables, status):
    data = b"Starting\r\n" + lines(stories.codex("CANARY" * 50_000)).encode() + b'\xff\x00CANARY\n[1]\n{"torn'
    command = [BIN / "otel-prism", "import", "-", *flags]
    result = subprocess.run(command, input=data, env=environment(**variables), capture_output=True)
    assert (result.returncode, result.stdout == data) == (status, True)
    assert b"CANARY" not in result.stderr and b"Traceback" not in result.stderr
    assert len(runs()) == 1 - status


def test_a_clis_plain_error_is_not_swallowed():
    assert otel_prism("import", "-", stdin="Not logged in\n", status=1).stdout == "Not logged in\n"


def test_a_reader_that_leaves_costs_no_span():
    agent = Agent()
    agent.say(stories.codex()[:1], pause=0)
    agent.process.stdout.close()
    agent.process.stdin.write(lines(stories.codex()[1:]).encode())
    agent.process.stdin.close()
    with agent.process:
        assert agent.process.wait() == 0
    assert [run["status"] for run in runs()] == ["succeeded"]


def import_here(frames, backend, importer):
    streams = StreamImporter(importer, settings.load(), Given())
    streams.read([Located("", frame) for frame in frames], backend, lambda place, reason: None, None)


@each_backend
def test_a_masking_failure_costs_no_span(backend, file, journal_dir, monkeypatch, internal_errors):
    monkeypatch.setattr(draft, "as_text", lambda value: 1 / 0)
    importer = Importer(settings.load(), journal_dir)
    import_here(STORIES[backend](), backend, importer)
    importer.close()
    (run,) = runs()
    assert (run["status"], run["tool_calls"], run["usage"]["input_tokens"]) == ("succeeded", 1, 206)
    assert internal_errors and not file.exists()
    internal_errors.clear()


@each_backend
def test_junk_frames_give_spans_that_the_journal_takes(backend, journal_dir):
    importer = Importer(settings.load(), journal_dir)
    given(st.data())(lambda data: import_here(data.draw(stories.spoilt(backend)), backend, importer))()
    importer.close()
    assert importer.counts["new"] and not importer.counts["dropped"]
    assert all(span.end_ns >= span.start_ns > 0 for span in open_journal(journal_dir).spans())
