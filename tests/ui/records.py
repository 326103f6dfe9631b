"""Made-up trajectories."""

import hashlib
from datetime import datetime, timedelta

from opentelemetry_prism.backports import UTC
from opentelemetry_prism.trajectories import format, parse
from opentelemetry_prism.trajectories.draft import Draft, step
from opentelemetry_prism.trajectories.usage import Tokens
from tests.agent_clis.stories import assistant, claude_result, user

HOSTILE = (
    "[red]<img src=x onerror=alert(1)></pre><script>alert(2)</script>"
    "\x1b[2J\x1b]0;title\x07\u202e\ud800 %2F/../?#&" + "W" * 300
)
MARKDOWN = """# Title

**bold** <b onclick="alert(1)">raw</b> [web](https://example.invalid/a) [script](javascript:alert(1))
[here](api/runs) ![pixel](https://example.invalid/p.png) ![data](data:image/png;base64,AAAA)

<iframe src="https://example.invalid"></iframe>

| a | b |
| - | -: |
| 1 | 2 |
"""
OUTPUT = """## Fixed

Each line was rounded before the sum. `total()` now rounds **once**, at the end.

- Changed `shop/cart.py`
- Added a test for three items at 0.335
"""


def draft(role, prompt, **labels):
    made = Draft()
    run_id, trace_id = (hashlib.sha256(f"{salt}{prompt}".encode()).hexdigest()[:32] for salt in "rt")
    made.set_labels(
        **{"agent_role": role, "run_id": run_id, "trace_id": trace_id, "status": "succeeded"} | labels
    )
    made.set_text("user_input", prompt)
    return made


def call(made, turn, tool, arguments, result):
    made.steps.add(step("tool_call", arguments, tool=tool, tool_id=f"call_{turn}", turn=turn))
    made.steps.add(step("tool_result", result, tool_id=f"call_{turn}"))


def examples():
    """Oldest first."""
    shop = {"repo": "acme/shop", "issue": 41, "backend": "claude"}
    fix = draft("developer", "Totals are a cent off when the cart has three items.", stage="fix", **shop)
    fix.set_text("system_prompt", "You fix bugs in a web shop. Run the tests before you finish.")
    fix.add_names("tools", ["Bash", "Edit", "Grep", "Read", "Write"])
    fix.add_names("skills_available", ["review", "changelog"])
    fix.steps.add(step("assistant_message", "I will look for where the total is rounded.", turn=1))
    call(fix, 1, "Grep", {"pattern": "ROUND_HALF_UP"}, "shop/cart.py:58: price.quantize(CENT, ROUND_HALF_UP)")
    call(fix, 2, "Edit", {"file_path": "shop/cart.py"}, "The file was updated.")
    call(fix, 3, "Bash", {"command": "pytest -v"}, "".join(f"test_total[{n}] PASSED\n" for n in range(12)))
    for turn, (read, write) in enumerate([(0, 9200), (9200, 640), (9840, 410), (10250, 880)], 1):
        fix.add_call(turn, "claude-sonnet-4-5", Tokens(6, 140, read, write, False), provider="anthropic")
    fix.usage.reported_cost = 0.0589
    fix.set_text("output", OUTPUT)

    failed = draft(
        "planner", "Plan the fix.", stage="plan", status="failed", error_type="TimeoutError", **shop
    )
    failed.set_text("error", "TimeoutError: The shop did not answer.")
    call(failed, 1, "Read", {"file_path": "shop/cart.py"}, None)
    failed.add_call(1, "claude-sonnet-4-5", Tokens(4, 90, 0, 8100, False), provider="anthropic")

    review = draft("reviewer", "Review the retry change.", repo="acme/api", issue=7, backend="codex")
    call(review, 1, "command_execution", "git diff main", "+    time.sleep(backoff)")
    review.add_call(1, "gpt-4.1", Tokens(14_000, 600, 11_200), provider="openai")

    long = draft("developer", "Move the search to the new index.", repo="acme/shop", issue=38)
    call(long, 1, "Bash", "make reindex", "done")
    long.incomplete = True

    runs = [draft("tester", "ignored"), draft("helpdesk", "Where is my order?"), long, review, failed, fix]
    start = datetime.now(UTC) - timedelta(hours=1)
    return [run.record(start + timedelta(minutes=9 * at)) for at, run in enumerate(runs)]


def hostile():
    """As another program might write it: nothing is masked or cut."""
    texts = (*format.LABELS, "run_id", "trace_id", "status", "error_type", "user_input", "system_prompt")
    kinds = (HOSTILE, "constructor", "tool_call")
    return {
        "event": format.EVENT,
        "ts": "9999-12-31T23:59:59Z",
        **dict.fromkeys((*texts, "error"), HOSTILE),
        **{key: [HOSTILE] * 20 for key in ("tools", "skills_triggered")},
        "run_usage": {"models": [HOSTILE], "cost_source": HOSTILE, "cost_usd": float("inf")},
        "turns": [{"model": HOSTILE, "input_tokens": 10**400}, None],
        "steps": [{"kind": kind, "name": HOSTILE, "content": HOSTILE} for kind in kinds],
        "output": MARKDOWN,
    }


def tool_use(number, arguments, result, *, name="Bash", failed=False, under=None, **more):
    """The frames of one of claude's tool calls. `under` is the call whose subagent makes it."""
    block = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": block["id"], "content": result, "is_error": failed}
    launcher = {"parent_tool_use_id": None if under is None else f"toolu_{under}"}
    return [assistant(f"msg_{number}", block, **launcher), user(answer, **launcher, **more)]


def long_stream(calls, length, failing):
    for number in range(calls):
        failed = number in failing
        result = ("Exit code 2\n" * failed + f"result {number} ").ljust(length, "x")
        yield from tool_use(number, {"command": f"make part-{number}"}, result, failed=failed)
    yield claude_result()


def eventful():
    """A subagent, a refusal, and then more calls than fit, of which one in the middle fails."""
    report = {"usage": {"input_tokens": 9, "output_tokens": 7}}
    launch, back = tool_use(
        "a", {"subagent_type": "Explore"}, "In hay.py.", name="Agent", tool_use_result=report
    )
    frames = [
        launch,
        user({"type": "text", "text": "Find the needle."}, parent_tool_use_id="toolu_a"),
        *tool_use("b", {"command": 'grep -n "needle" *.py\nwc -l C:\\new'}, "hay.py:3", under="a"),
        back,
        *tool_use("c", {"command": "git push"}, "The user doesn't want to proceed.", failed=True),
        *long_stream(600, 1500, failing={300}),
    ]
    frames[-1]["result"] = (
        "Changed:\n\n```py\n" + "x = 1\n" * 400 + "```\n\n" + "It works. " * 300 + "**Done**"
    )
    return parse(frames, user_input="Build every part.", repo="acme/shop", issue=52)
