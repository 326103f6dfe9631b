"""Writes the golden journal with commit 60b3430, and stores what that commit says about it.

Copy this directory to the same place in a checkout of that commit, installed with its `ui` extra. There, run
`python -m tests.release.golden.record`, and copy files.zip and answers.json.gz back.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import opentelemetry_prism as prism
from tests.release.golden.reading import ANSWERS, FILES, at, unpacked

STORY = Path(__file__).with_name("story.py")
# Each is a length and an end, in minutes. They hold parts of the story, cut runs in two, or hold nothing.
RANGES = [
    *((0.5, 0.1), (0.5, 0.75), (5, 5), (1, 6.05), (15, 15), (5, 15), (5, 20), (5, 25), (5, 35), (5, 44)),
    *((10, 54), (60, 60), (1440, 1400), (15, 1500), (15, -60)),
]


class Unavailable(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(503)
        self.end_headers()

    def log_message(self, *arguments):
        pass


def otlp_file():
    def span(number, name, facts, **more):
        return {
            "traceId": "ab" * 16,
            "spanId": f"{number:02x}" * 8,
            "name": name,
            "startTimeUnixNano": str(at(45 + number / 10) * 10**6),
            "endTimeUnixNano": str(at(46 - number / 10) * 10**6),
            "attributes": attributes(facts),
            **more,
        }

    def attributes(facts):
        kinds = {str: "stringValue", int: "intValue"}
        return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in facts.items()]

    kind = "langsmith.span.kind"
    call = {kind: "llm", "gen_ai.system": "acme", "gen_ai.request.model": "acme-small"}
    usage = {"gen_ai.usage.input_tokens": 640, "gen_ai.usage.output_tokens": 64}
    spans = [
        span(2, "ChatAcme", call | usage, parentSpanId="01" * 8),
        span(1, "graph", {kind: "chain"}),
        span(3, "weather", {kind: "tool"}, parentSpanId="01" * 8, status={"code": 2}),
        span(4, "ChatAcme", call | usage, traceId="ac" * 16, parentSpanId="ff" * 8),
    ]
    resource = {"attributes": attributes({"service.name": "imported"})}
    scopes = [{"scope": {"name": "langsmith"}, "spans": spans}]
    return [{"resourceSpans": [{"resource": resource, "scopeSpans": scopes}]}]


def claude_stream():
    usage = {"input_tokens": 20, "cache_read_input_tokens": 500, "output_tokens": 35}
    use = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "ls"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "README.md"}
    frames = [
        {"type": "system", "subtype": "init", "model": "acme-large"},
        {
            "type": "assistant",
            "message": {"id": "m1", "model": "acme-large", "content": [use], "usage": usage},
        },
        {"type": "user", "message": {"content": [result]}},
        {
            "type": "result",
            "subtype": "success",
            "result": "One file.",
            "usage": usage,
            "total_cost_usd": 0.04,
        },
    ]
    return [
        frame | {"session_id": "cli-1", "timestamp": f"2025-06-02T10:48:{5 * number:02}Z"}
        for number, frame in enumerate(frames)
    ]


def write_files(directory):
    shared = {
        "OTEL_PRISM_DIR": "journal",
        "OTEL_PRISM_TRAJECTORY_LOG_PATH": "trajectories.jsonl",
        "PYTHONPATH": str(Path(prism.__file__).parents[1]),
    }

    def start(service, version, *arguments, **variables):
        resource = f"service.name={service},service.version={version},service.instance.id={arguments[0]}"
        return subprocess.Popen(
            [sys.executable, STORY, *map(str, arguments)],
            cwd=directory,
            env=shared | {"OTEL_RESOURCE_ATTRIBUTES": resource} | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(*arguments, **variables):
        process = start(*arguments, **variables)
        output = process.communicate()[0]
        assert process.returncode == 0
        return output.strip()

    first_run = run("shop", "1.0", "team", 0)
    with start("search", "0.3", "crash", 6) as doomed:  # While it lives, the others need another slot.
        assert doomed.stdout.readline() == "ready\n"
        run("shop", "1.0", "own_totals", 10)
        run("shop", "1.1", "resume", 16)
        run("shop", "1.1", "outside_agents", 20)
        with HTTPServer(("127.0.0.1", 0), Unavailable) as backend:
            threading.Thread(target=backend.serve_forever).start()
            url = f"http://127.0.0.1:{backend.server_port}/v1/traces"
            run("search", "0.3", "dialects", 30, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=url)
            backend.shutdown()
        run("shop", "1.1", "layered", 40)
        for name, records in (("otlp", otlp_file()), ("claude", claude_stream())):
            (directory / name).write_text("".join(json.dumps(record) + "\n" for record in records))
            run("importer", "1.0", "import", 50, "--format", name, name)
            (directory / name).unlink()
        run("judge", "2.0", "judge", 55, first_run)
        doomed.kill()
    with zipfile.ZipFile(FILES, "w") as archive:
        for path in sorted(filter(Path.is_file, directory.rglob("*"))):
            entry = zipfile.ZipInfo(str(path.relative_to(directory)))
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)


def questions(ask):
    """By group. Each group is one test."""
    runs = ask("runs")["body"]["runs"]
    bars = ask(f"window --last 60m --to {at(60)}")["body"]["runs"]
    first, trace_id = runs[-1]["run_id"], runs[-1]["trace_id"]
    references = dict.fromkeys(
        [
            *(run["run_id"] for run in runs),
            *(bar["run_id"] for bar in bars if bar["lane"] in ("agent:clerk", "agent:embedder")),
            *(bar["trace_id"] for bar in bars if bar["lane"] == "agent:refunder"),
            *(first[:8], first[:8].upper(), trace_id, trace_id[:9], "refund", "a", "no-such-run"),
        ]
    )
    sessions = ("chat-1", "chat-2", "chat-3", "chat-4", "cli-1", "nobody")
    recorded = [run["run_id"] for run in ask("trajectories list")["body"]["runs"]]
    spans = [f"--last {length}m --to {at(end)}" for length, end in RANGES]
    queries = [f"window_ms={length * 60_000:.0f}&to={at(end)}" for length, end in RANGES]
    few = (queries[2], queries[4], queries[-1])
    return {
        "runs": [
            *("runs", "runs --limit 3", f"runs --limit {len(runs)}", "runs --session chat-2 --limit 1"),
            *(f"runs --session {session}" for session in (*sessions, "''")),
            *("/api/runs", "/api/runs?limit=3", "/api/runs?limit=0", "/api/runs?limit=x"),
            *(f"/api/runs?session={session}" for session in (*sessions, "")),
        ],
        "show": ["show", "show ''", *(f"show {reference}" for reference in references)],
        "show routes": [f"/api/runs/{reference}" for reference in references],
        **{name: [f"{name} {span}" for span in spans] for name in ("window", "health", "alerts", "digest")},
        "window options": [
            *(f"{name} {spans[2]} --stuck-after 1m" for name in ("window", "health", "alerts")),
            *(f"health --check {span}" for span in (spans[2], spans[-1])),
            f"digest {spans[2]} --title 'Nightly <run>'",
            "window --to 2025-06-02T12:15+02:00",
            *("window --last 1s", "health --last 2d", "alerts --last soon", "digest --to noon"),
            "window --to 9999-01-01",
        ],
        "window routes": [
            *(
                f"/api/{name}?{query}"
                for name in (
                    "timeline/window",
                    "timeline/health",
                    "timeline/alerts",
                    "timeline/digest",
                    "panel",
                )
                for query in (*few, "window_ms=1", "to=noon")
            ),
            f"/api/timeline/digest?{few[0]}&title=Nightly",
            f"/api/timeline/window?to={at(15)}",
        ],
        "status": ["status"],
        "export": [
            *("export", "export --names --service-name other", "/api/timeline/export"),
            *(f"/api/timeline/export?{query}" for query in (*few, "window_ms=1")),
            f"/api/timeline/export?{queries[1]}&names=1&service_name=other",
        ],
        "trajectories": [
            *(
                f"trajectories list {options}"
                for options in (
                    *("", "--limit 2", "--status failed", "--repo shop/api --issue 12", "--role checker"),
                    *("--backend claude", "--text Zürich", "--hide-fixtures", "--stage none"),
                )
            ),
            *(f"trajectories show {name}" for name in ("", *recorded, first[:8], trace_id, "no-such-run")),
        ],
        "trajectory routes": [
            *(
                f"/api/trajectories?{query}"
                for query in ("", "limit=2&offset=1&choices=1", "status=failed", "offset=-1", "token=wrong")
            ),
            *(
                f"/api/{route}{name}"
                for route in ("trajectories/", "panel/trajectory?run_id=", "panel/recorded?run_id=")
                for name in (first, "refund-7", "no-such-run")
            ),
            "/api/no-such-route",
        ],
    }


def record():
    assert subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).startswith("60b3430"), __doc__
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as directory:
        write_files(Path(directory))
    with tempfile.TemporaryDirectory() as directory, unpacked(Path(directory)) as ask:
        answers = {group: {each: ask(each) for each in asked} for group, asked in questions(ask).items()}
    ANSWERS.write_bytes(gzip.compress(json.dumps(answers, separators=(",", ":")).encode(), mtime=0))


if __name__ == "__main__":
    record()
