"""What the contract suite needs to know about an integration. Each module in `subjects/` defines one."""

import asyncio
import importlib
import inspect
import os
import re
import threading
from pathlib import Path

import pytest

from tests.support.loopback import refuse_other_hosts
from tests.support.model_server import Reply, ToolCall, Usage
from tests.support.receiver import wait_until

CANARY = "CANARY"
_FOLDER = Path(__file__).parent / "subjects"
NAMES = sorted(path.stem for path in _FOLDER.glob("[a-z]*.py"))
# What these libraries would otherwise send to their makers, or fetch from them.
OFFLINE = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "ANONYMIZED_TELEMETRY": "False",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MISTRAL_SDK_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}


class Subject:
    """A small program on the real library. Every prompt, argument, result and error in it holds CANARY.

    A subclass has `run_sync`, `run_async` and `run_stream`, or those of them that the library offers. Each
    does the same work, may be a coroutine function, may run many times at once, and returns plain data.
    `fail` makes the library raise. `cancel` and `leave` stop a run half way, by cancelling its task and by
    a `break` out of its stream. A method set to None stands for something that the library cannot do.

    A framework's subject also defines those of these that the framework has:
    - `time_out`: a run in which the framework times out one tool call.
    - `reject`: a run in which the framework refuses one tool call before its function runs.
    - `pause`: a run in which the framework's pause leaves `prism.agent("inner")` and a `@prism.tool`.
    - `fall_back`: the first model gets a 400, and a second one answers.
    """

    instrumentors = ()
    # Span names, children indented by two spaces and in any order. `trees` overrides it for one mode.
    tree = ""
    trees = None
    # How `pause` leaves the scopes. A framework that waits in place has no pause to raise.
    paused_status = "suspended"
    time_out = reject = pause = fall_back = None

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.reported = [0, 0]
        self._counting = threading.Lock()
        server.respond = self._respond

    def reply(self, request):
        """Calls the first tool on offer, and answers in text once it has a result."""
        body = request.json
        answered = any(mark in request.body for mark in (b'"tool_call_id"', b"_call_output", b"tool_result"))
        if body.get("tools") and not answered:
            tool = body["tools"][0]
            return Reply("", [ToolCall(tool.get("function", tool)["name"], {"query": f"{CANARY} argument"})])
        return Reply(f"{CANARY} completion from the model")

    def fail(self):
        self.server.script(Reply(status=400, error=f"{CANARY} error"))
        self.call("run_sync" if hasattr(self, "run_sync") else "run_async")

    async def cancel(self):
        seen = len(self.server.requests)
        self.server.script(Reply(delay=30))
        task = asyncio.create_task(self.run_async())
        await asyncio.to_thread(wait_until, lambda: len(self.server.requests) > seen)
        task.cancel()
        await asyncio.wait([task])

    def report(self, input_tokens, output_tokens):
        """Adds to the tokens that the spans must show."""
        with self._counting:
            self.reported[0] += input_tokens
            self.reported[1] += output_tokens

    def call(self, name):
        result = getattr(self, name)()
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    def _respond(self, request):
        reply = self.reply(request)
        usage = reply.usage if reply.status == 200 and reply.usage else Usage(0, 0)
        self.report(usage.input, 0 if request.path.endswith(("/embeddings", "/embed")) else usage.output)
        return reply


def names_with(method):
    """The subjects that define a method, found without importing their libraries."""
    return [name for name in NAMES if re.search(rf"def {method}\(", (_FOLDER / f"{name}.py").read_text())]


def load(name):
    """Skips if the library is missing, unless PRISM_TEST_REQUIRE names this subject."""
    os.environ.update(OFFLINE)
    refuse_other_hosts()
    try:
        return importlib.import_module(f"{__package__}.subjects.{name}").SUBJECT
    except ModuleNotFoundError as error:
        if name in os.environ.get("PRISM_TEST_REQUIRE", "").split(",") or "prism" in error.name:
            raise
        pytest.skip(f"{error.name} is not installed", allow_module_level=True)


def tree_of(spans):
    """SDK spans as sorted, indented names."""
    return draw((span.name, span.context.span_id, span.parent and span.parent.span_id) for span in spans)


def draw(rows):
    rows = list(rows)
    known, children = {span_id for _, span_id, _ in rows}, {}
    for name, span_id, parent in rows:
        children.setdefault(parent if parent in known else None, []).append((name, span_id))

    def below(parent, indent):
        lines = (f"{indent}{name}\n{below(span, indent + '  ')}" for name, span in children.get(parent, ()))
        return "".join(sorted(lines))

    return below(None, "")


def sorted_tree(text):
    """An indented tree as `tree_of` would draw it."""
    rows, path = [], {}
    for number, line in enumerate(inspect.cleandoc("\n" + text.strip("\n")).splitlines(), 1):
        depth = (len(line) - len(line.lstrip())) // 2
        path[depth] = number
        rows.append((line.strip(), number, path.get(depth - 1)))
    return draw(rows)
