"""One connection to the CLI. Each prompt on it is a run, which its result frame ends."""

from collections import Counter

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis import claude_usage
from opentelemetry_prism.agent_clis.claude import was_refused
from opentelemetry_prism.agent_clis.frames import Frame, number
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.claude_agent_sdk.threads import PROVIDER, Spent, Thread, usage_of
from opentelemetry_prism.tracing import contexts, metrics
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.tracing.values import identifier

_TOKEN_TYPES = {"input_tokens": "input", "output_tokens": "output"}
_MAX_SUBAGENTS = 256


class Conversation:
    def __init__(self) -> None:
        self.lead: Thread | None = None
        self._context = contexts.current()
        self._subagents: dict[str, Thread] = {}
        self._subagent_tokens: Spent = Counter()
        # A result's figures are running totals for the whole connection.
        self._reported: Spent = Counter()
        self._cost = 0.0

    @guarded("Starting a Claude run")
    def prompt(self, prompt: object) -> None:
        """A prompt sent while a run is going is queued by the CLI, and its run begins with its frames."""
        self._context = contexts.current()
        if self.lead is None:
            self._begin().run.set_input(prompt if isinstance(prompt, str) else None)

    @guarded("Reading a Claude frame")
    def read(self, frame: Frame) -> None:
        kind = frame.get("type")
        if kind == "assistant":
            self._read_assistant(frame)
        elif kind == "stream_event":
            self._thread(frame).read_event(frame["event"])
        elif kind == "user" and self.lead is not None:
            self._read_results(frame)
        elif kind == "result":
            self._finish(self.lead or self._begin(), frame)
        elif kind == "error":
            self.close(frame.get("exception") or c.UNKNOWN_ERROR)

    @guarded("Ending a Claude run")
    def close(self, error: BaseException | str | None = None) -> None:
        """A run that is still going was stopped, unless there is an error."""
        lead, self.lead = self.lead, None
        if lead is not None:
            self._end_subagents()
            lead.end(error or GeneratorExit())

    def open_tool(self, name: str, call_id: object) -> ToolCall | None:
        """Without an id, the call can be told only if it is the one open call of that tool."""
        threads = [self.lead, *self._subagents.values()] if self.lead else []
        calls = [tool for thread in threads for tool in thread.tools.values() if tool.name == name]
        matches = [tool for tool in calls if call_id in (None, tool.call_id)]
        return matches[0] if len(matches) == 1 else None

    def _begin(self) -> Thread:
        self._subagent_tokens = Counter()
        lead = self.lead = Thread(Run("claude").start(self._context))
        return lead

    def _thread(self, frame: Frame) -> Thread:
        lead = self.lead or self._begin()
        launcher = frame.get("parent_tool_use_id")
        if launcher and launcher not in self._subagents and len(self._subagents) < _MAX_SUBAGENTS:
            # One that works on in the background, after the call that launched it has returned.
            self._subagents[launcher] = Thread(Run().start(lead.run))
        return self._subagents.get(launcher or "", lead)

    def _read_assistant(self, frame: Frame) -> None:
        thread = self._thread(frame)
        thread.read_message(frame["message"], identifier(frame.get("error")))
        for block in frame["message"].get("content") or ():
            tool = thread.tools.get(block.get("id"))
            if tool and block.get("name") in ("Agent", "Task") and block["id"] not in self._subagents:
                name = identifier((block.get("input") or {}).get("subagent_type"))
                self._subagents[block["id"]] = Thread(Run(name).start(tool))

    def _read_results(self, frame: Frame) -> None:
        blocks = frame["message"].get("content")
        for block in blocks if isinstance(blocks, list) else ():
            if block.get("type") == "tool_result":
                refused = bool(block.get("is_error")) and was_refused(frame, block)
                if refused and (subagent := self._subagents.get(block["tool_use_id"])):
                    subagent.run.cancel()
                self._end_subagent(block["tool_use_id"], c.TOOL_ERROR if block.get("is_error") else None)
                self._thread(frame).read_result(block, refused=refused)

    def _end_subagent(self, launcher: str, error: BaseException | str | None) -> None:
        if (thread := self._subagents.pop(launcher, None)) is not None:
            thread.end(error)
            self._subagent_tokens += thread.tokens

    def _end_subagents(self) -> None:
        for launcher in reversed(list(self._subagents)):
            self._end_subagent(launcher, GeneratorExit())

    def _finish(self, lead: Thread, frame: Frame) -> None:
        self.lead, run = None, lead.run
        _, error, limit = claude_usage.outcome(frame)
        try:
            self._end_subagents()
            lead.end_call()
            if c.CONVERSATION_ID not in contexts.stamp(self._context):
                run.set_attributes({c.CONVERSATION_ID: frame.get("session_id")})
            if limit:
                run.exhaust(limit)
            run.set_output(frame.get("result"))
            self._record_totals(lead, frame, failed=error is not None)
        finally:
            lead.end(error and (identifier(error) or c.UNKNOWN_ERROR))

    def _record_totals(self, lead: Thread, frame: Frame, *, failed: bool) -> None:
        reported: Spent = Counter()
        for model, tokens in claude_usage.by_model(frame).items():
            reported.update({(model, name): amount for name, amount in usage_of(tokens).items()})
        cost = number(frame.get("total_cost_usd"))
        if failed and not (reported.total() or cost):  # A crash reports zeros, and the totals go on after it.
            return
        if self._reported - reported:  # The conversation was reset, and its totals with it.
            self._reported, self._cost = Counter(), 0.0
        spent, self._reported = reported - self._reported, reported
        if cost is not None:
            lead.run.set_cost(max(0, cost - self._cost))
            lead.run.set_attributes({c.COST_INCLUSIVE: True})
            self._cost = cost
        if spent:
            # Readers add a run's subagents to its own total.
            lead.run.set_usage(**(_by_name(spent) - _by_name(self._subagent_tokens)))
            _record_the_rest(spent, lead.tokens + self._subagent_tokens)


def _by_name(tokens: Spent) -> Counter[str]:
    totals: Counter[str] = Counter()
    for (_, name), amount in tokens.items():
        totals[name] += amount
    return totals


def _record_the_rest(spent: Spent, on_calls: Spent) -> None:
    """The metric also gets what no frame showed. A model may go by two names, so the total is the limit."""
    recorder, left = metrics.recorder(), _by_name(spent) - _by_name(on_calls)
    for (model, name), amount in (spent - on_calls).items():
        if recorder and name in _TOKEN_TYPES and (rest := min(amount, left[name])):
            left[name] -= rest
            labels = (c.CHAT, PROVIDER, model, None, None, None, _TOKEN_TYPES[name])
            recorder.record(metrics.TOKEN_USAGE, rest, labels, None)
