"""The viewer on a trajectory file of 1 GB.

    python -m benchmarks.trajectories [MEGABYTES]

The file mixes chat turns, tool-using runs and long coding runs, whose texts are source code from the standard
library. One in twenty is in another writer's key order, and some lines are torn. The peer is the least
that a plain reader does: `json.loads` on each line. "Opens" runs from the start of `otel-prism ui` to its
first list.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import requests

from benchmarks.journals import OTEL_PRISM, measured
from opentelemetry_prism.backports import UTC
from opentelemetry_prism.trajectories import cutting, format
from opentelemetry_prism.trajectories.draft import Draft, step
from opentelemetry_prism.trajectories.usage import Tokens

# Of each 100 runs: how many, and their least and most tool calls.
MIX = ((40, 0, 0), (40, 1, 8), (17, 9, 40), (3, 41, 150))
PEER = (
    "import json, sys\nfor line in open(sys.argv[1], 'rb'):\n try: json.loads(line)\n except ValueError: pass"
)
RARE = "Quota exceeded for shard"


def shapes(chance: random.Random) -> list[dict]:
    code = "".join(path.read_text() for path in sorted(Path(json.__file__).parent.parent.glob("[a-d]*.py")))

    def text(typical: int) -> str:
        at = chance.randrange(len(code) - 10_000)
        return code[at : at + 1 + int(chance.expovariate(1 / typical))] + chance.choice(("", "", "", " → ✓"))

    records = []
    for share, least, most in MIX:
        for _ in range(3 * share):
            draft = Draft()
            draft.set_labels(**dict.fromkeys((*format.LABELS[:6], "run_id", "trace_id", "status"), "?"))
            for key, typical in (("user_input", 600), ("system_prompt", 900), ("output", 700)):
                draft.set_text(key, text(typical))
            calls = chance.randint(least, most)
            draft.add_names("tools", (f"tool_{number}" for number in range(min(3 * calls, 25))))
            for turn in range(1, calls + 2):
                draft.add_call(turn, "gpt-4.1", Tokens(2000 * turn, 300, 1500 * turn), provider="openai")
                draft.steps.add(step("assistant_message", text(150), turn=turn))
                if turn <= calls:
                    call = {"tool": "Bash", "tool_id": f"call_{chance.getrandbits(96):x}"}
                    draft.steps.add(step("tool_call", {"command": text(150)}, **call, turn=turn))
                    draft.steps.add(step("tool_result", text(1500), **call))
            records.append(draft.record())
    return records


def write(path: Path, size: int) -> Counter:
    chance, totals = random.Random(1), Counter()
    records, when = shapes(chance), datetime.now(UTC) - timedelta(days=80)
    with path.open("wb") as file:
        while file.tell() < size:
            when += timedelta(seconds=chance.randrange(-20, 200))
            record = chance.choice(records) | {
                "ts": format.timestamp(when),
                "repo": f"team/service-{chance.randrange(30)}",
                "issue": chance.randrange(1, 400),
                "stage": chance.choice(("plan", "implement", "review")),
                "agent_role": chance.choice(("developer", "reviewer")),
                "backend": chance.choice(("claude", "codex", "gemini")),
                "status": "failed" if chance.random() < 0.05 else "succeeded",
                **{key: f"{chance.getrandbits(128):032x}" for key in ("session_id", "run_id", "trace_id")},
            }
            if rare := chance.random() < 0.001:
                record["output"] = RARE
            foreign = chance.random() < 0.05
            line = json.dumps(record, sort_keys=True).encode() if foreign else format.encode(record)
            if chance.random() < 0.001:
                line = line[: chance.randrange(1, len(line))]
            else:
                calls = cutting.tally(record["steps"])["tool_calls"]
                totals.update(runs=1, tool_calls=calls, rare=rare)
            file.write(line + b"\n")
    return totals


def main(megabytes: int = 1000) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "trajectories.jsonl")
        totals = write(path, megabytes * 10**6)
        variables = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
        variables["OTEL_PRISM_DIR"] = str(Path(directory, "journal"))
        peer = measured([sys.executable, "-c", PEER, str(path)], variables)
        print(f"{megabytes:,} MB, {totals['runs']:,} runs, {totals['tool_calls']:,} tool calls")

        def report(title: str, seconds: float) -> None:
            print(f"{title:<36}{seconds * 1000:8,.0f} ms{seconds / peer.seconds:8.3f}x")

        report("json.loads on each line (the peer)", peer.seconds)
        command = [OTEL_PRISM, "ui", "--port", "0", "--trajectories", path]
        began = time.perf_counter()
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as server:
            try:
                url, token = server.stdout.readline().split()[-1].split("#token=")

                def ask(route: str = "trajectories", **query: object) -> tuple[float, dict]:
                    asked = time.perf_counter()
                    reply = requests.get(f"{url}api/{route}", query | {"token": token, "choices": 1}).json()
                    return time.perf_counter() - asked, reply

                first = ask()[1]
                report("the viewer opens", time.perf_counter() - began)
                assert all(first["summary"][key] == totals[key] for key in ("runs", "tool_calls"))
                filters = [{"repo": "team/service-3"}, {"issue": "#17"}, {"status": "succeeded"}]
                filters += [{"backend": "codex", "role": "reviewer"}, {"hide_fixtures": "true"}]
                times = [ask(**each)[0] for each in filters]
                report("a filter on fields, median", statistics.median(times))
                report("a filter on fields, slowest", max(times))
                report("a run's card", ask("panel/trajectory", run_id=first["runs"][0]["run_id"])[0])
                seconds, found = ask(text=RARE.upper())
                assert found["summary"]["runs"] == totals["rare"]
                report("free text, rare", seconds)
                report("free text, in most runs", ask(text="return")[0])
                with path.open("ab") as file:
                    file.write(format.encode(Draft().record()) + b"\n")
                report("the same, polled after an append", ask(text="return")[0])
            finally:
                server.terminate()
            print(f"peak memory {os.wait4(server.pid, 0)[2].ru_maxrss / 1024:.0f} MB")
            server.returncode = 0


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
