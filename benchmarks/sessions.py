"""A gigabyte of Claude Code transcripts, imported twice.

    python -m benchmarks.sessions [MEGABYTES]

The peer is the least that any reader must do: `json.loads` on every line. Memory is compared with that for
a tenth of the files, and the second import's time with the first's. Under 500 MB, start-up hides the latter.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.journals import OTEL_PRISM, Measured, measured

FILE_BYTES = 2 * 10**6
MAX_GROWTH = 1.5
MAX_SECOND_SHARE = 0.1
LEAST_TIMED_MEGABYTES = 500
# With this, a message and its tool's result take about 16 kB.
TEXT = "def total(cart):\n    return sum(line.price for line in cart)  # café\n" * 96
OUTPUT_TOKENS = 80
PEER = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"): json.loads(line)"""


def rows(session: int, at: int) -> list[dict]:
    name, second = f"{session}_{at}", f"{at // 30 % 60:02}:{at % 30 * 2:02}"
    shared = {
        "sessionId": f"s{session}",
        "uuid": name,
        "timestamp": f"2026-03-{session % 28 + 1:02}T10:{second}Z",
    }
    usage = {"input_tokens": 3, "cache_read_input_tokens": 20_000, "output_tokens": 1}
    start = {"id": f"msg_{name}", "model": "claude-sonnet-4-5", "usage": usage}
    call = {"type": "tool_use", "id": f"toolu_{name}", "name": "Read", "input": {"file_path": f"{at}.py"}}
    end = start | {"content": [call], "usage": usage | {"output_tokens": OUTPUT_TOKENS}}
    result = {"type": "tool_result", "tool_use_id": f"toolu_{name}", "content": TEXT}
    return [
        {"type": "assistant", "message": start | {"content": [{"type": "text", "text": "Next."}]}, **shared},
        {"type": "assistant", "message": end, **shared},
        {"type": "progress", "data": {"type": "hook_progress"}, **shared},
        {"type": "user", "message": {"content": [result]}, "toolUseResult": {"content": TEXT}, **shared},
    ]


def write(projects: Path, files: int) -> int:
    """Returns how many messages they have. Every tenth file is in the project `0`."""
    messages = 0
    for session in range(files):
        (folder := projects / str(session % 10)).mkdir(parents=True, exist_ok=True)
        with (folder / f"s{session}.jsonl").open("wb") as file:
            first = messages
            while file.tell() < FILE_BYTES:
                file.writelines(json.dumps(row).encode() + b"\n" for row in rows(session, messages - first))
                messages += 1
    return messages


def measure(folder: Path, files: int) -> dict[str, Measured]:
    messages = write(projects := folder / "projects", files)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}

    def run(*arguments: str, journal: str = "journal") -> Measured:
        return measured([OTEL_PRISM, *arguments, "--dir", str(folder / journal), "--json"], variables)

    found = {
        "json.loads": measured([sys.executable, "-c", PEER, str(projects)], variables),
        "a tenth": run("import", str(projects / "0"), journal="tenth"),
        "first": run("import", str(projects)),
        "second": run("import", str(projects)),
    }
    with (projects / "0" / "s0.jsonl").open("a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows(0, messages))
    found["one grown"] = run("import", str(projects))
    added = [json.loads(found[name].output)["new"] for name in ("first", "second", "one grown")]
    assert added == [2 * messages + files, 0, 2], added
    total = json.loads(run("stats", "--by", "model").output)["total"]
    assert total["usage"]["output_tokens"] == (messages + 1) * OUTPUT_TOKENS, total
    print(f"{files:,} files, {messages:,} messages")
    return found


def main(megabytes: str = "1000") -> None:
    with tempfile.TemporaryDirectory() as folder:
        found = measure(Path(folder), max(int(megabytes) * 10**6 // FILE_BYTES, 1))
    for name, each in found.items():
        ratio = each.seconds / found["json.loads"].seconds
        print(f"  {name:<10} {each.seconds:6.1f} s {ratio:5.1f}x {each.megabytes:5.0f} MB")
    share = found["second"].seconds / found["first"].seconds
    print(f"The second import took {share:.1%} of the first's time.")
    if found["first"].megabytes > MAX_GROWTH * found["a tenth"].megabytes:
        sys.exit("Memory grew with the input.")
    if int(megabytes) >= LEAST_TIMED_MEGABYTES and share >= MAX_SECOND_SHARE:
        sys.exit(f"The second import took {MAX_SECOND_SHARE:.0%} of the first's time, or more.")


if __name__ == "__main__":
    main(*sys.argv[1:])
