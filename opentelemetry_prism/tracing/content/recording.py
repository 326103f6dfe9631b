"""One root run's trajectory, from the content of the scopes beneath it."""

from collections import OrderedDict
from collections.abc import Callable
from datetime import datetime
from subprocess import CalledProcessError
from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry.trace import format_span_id, format_trace_id

from opentelemetry_prism import conventions as c
from opentelemetry_prism import pricing, settings
from opentelemetry_prism.backports import UTC
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import values
from opentelemetry_prism.tracing.agents import MAX_OPEN_CHILDREN, Run
from opentelemetry_prism.tracing.content import Kind, messages
from opentelemetry_prism.tracing.content.conversation import Conversation
from opentelemetry_prism.tracing.model_calls import ModelCall
from opentelemetry_prism.tracing.nested_calls import NestedCall
from opentelemetry_prism.tracing.scopes import Scope
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.tracing.workflows import Workflow
from opentelemetry_prism.trajectories import draft, format
from opentelemetry_prism.trajectories.draft import Draft
from opentelemetry_prism.trajectories.format import Record
from opentelemetry_prism.trajectories.usage import CALL_KEYS, RUN_KEYS, RunUsage, Tokens
from opentelemetry_prism.work_queue import WorkQueue

_MAX_REMEMBERED_TURNS = 1024
_PATIENCE_SECONDS = 2.0


class Recording:
    """It holds no scope, so a run that is dropped unended takes its recording with it.

    `deliver` gets the record once: when the root has ended, and so has any stream that it returned.
    """

    def __init__(self, root: Scope, deliver: Callable[[Record], object]) -> None:
        self.is_done = False
        self._deliver = deliver
        self._work = WorkQueue(self._take, _PATIENCE_SECONDS)
        self._root = id(root)
        self._ended_at: int | None = None
        self._succeeded = False
        self._draft = Draft(pricing.load(settings.current().prices))
        self._conversation = Conversation(self._draft)
        # Each run counts its own turns. Here they are numbered through, subagents' included.
        self._turns: OrderedDict[object, int] = OrderedDict()
        self._turn_count = 0
        self._last_turn: WeakKeyDictionary[Run, int] = WeakKeyDictionary()
        self._subagents: dict[str, RunUsage] = {}
        # What the steps and turns of each run beneath the root say of it.
        self._names: WeakKeyDictionary[Run, Record] = WeakKeyDictionary()
        self._subagent_count = 0
        self._open_calls: WeakKeyDictionary[ModelCall, int | None] = WeakKeyDictionary()

    def take(self, scope: Scope, kind: Kind, value: Any) -> None:
        self._work.do((scope, kind, value))

    @guarded("Recording a trajectory")
    def _take(self, content: tuple[Scope, Kind, Any]) -> None:
        scope, kind, value = content
        if self.is_done:
            return
        if isinstance(scope, ModelCall):
            self._take_from_call(scope, kind, value)
        elif isinstance(scope, NestedCall) and kind is Kind.END:
            self._take_nested(scope, value)
        elif isinstance(scope, ToolCall):
            self._take_from_tool(scope, kind, value)
        elif isinstance(scope, Run):
            self._take_from_run(scope, kind, value)
        if self._is_root(scope):
            self._take_from_root(scope, kind, value)
        if self._ended_at is not None and not self._open_calls:
            self.is_done = True
            self._deliver(self._record(self._ended_at))

    def _is_root(self, scope: Scope) -> bool:
        return self._ended_at is None and id(scope) == self._root

    def _usage_above(self, scope: Scope) -> RunUsage:
        return self._subagents.get(scope.run.id if scope.run else "", self._draft.usage)

    def _subagent_above(self, scope: Scope) -> Record | None:
        return self._names.get(scope.run) if scope.run else None

    def _begin_subagent(self, run: Run, parent: object) -> None:
        if len(self._subagents) < MAX_OPEN_CHILDREN:
            self._subagents.setdefault(run.id, RunUsage())
        self._subagent_count += 1
        launcher = self._conversation.id_of(parent) if isinstance(parent, ToolCall) else None
        above = self._subagent_above(run) or {}
        self._names[run] = draft.subagent(self._subagent_count, _name(run), launcher, above.get("id"))

    def _take_from_run(self, run: Run, kind: Kind, value: Any) -> None:
        is_root = self._is_root(run)
        if kind is Kind.START and not is_root:
            self._begin_subagent(run, value)
        elif kind is Kind.INPUT:
            self._conversation.prompt(value, self._names.get(run), of_root=is_root)
        elif kind is Kind.END and (
            usage := self._draft.usage if is_root else self._subagents.pop(run.id, None)
        ):
            usage.report_own(_tokens(run, RUN_KEYS), covers_subagents=isinstance(run, Workflow))
            if (cost := _dollars(run)) is not None:
                inclusive = isinstance(run, Workflow) or c.COST_INCLUSIVE in run.recorded
                usage.report_cost(cost, covers_subagents=inclusive)
            if not is_root:
                self._usage_above(run).add_subagent(usage)

    def _take_from_call(self, call: ModelCall, kind: Kind, value: Any) -> None:
        if kind is Kind.START:
            self._open_calls[call] = None if call.operation == c.EMBEDDINGS else self._turn_of(call)
        turn = self._open_calls.get(call)
        if kind is Kind.END:
            self._open_calls.pop(call, None)
            known = call.recorded
            model = known.get(c.RESPONSE_MODEL) or call.model
            tokens = _tokens(call, CALL_KEYS)
            self._draft.add_call(
                turn,
                model,
                tokens,
                provider=call.provider,
                cost=_dollars(call),
                at_ns=value,
                subagent=self._usage_above(call),
                embeds=call.operation == c.EMBEDDINGS,
                details=known,
                made_by=self._subagent_above(call),
            )
            if call.provider and "backend" not in self._draft and turn:
                self._draft.set_labels(backend=call.provider)
        elif turn is None:
            return
        elif kind is Kind.SYSTEM and "system_prompt" not in self._draft:
            self._draft.set_text("system_prompt", messages.said(messages.parts(value)))
        elif kind is Kind.TOOLS:
            self._draft.add_names("tools", messages.tool_names(value))
        elif kind is Kind.MESSAGES:
            self._conversation.request(turn, value, self._subagent_above(call))
        elif kind is Kind.REPLY:
            self._conversation.reply(turn, value, self._subagent_above(call))

    def _take_nested(self, nested: NestedCall, ended_at: int) -> None:
        self._draft.add_call(
            None,
            nested.model,
            _tokens(nested, CALL_KEYS),
            provider=nested.provider,
            at_ns=ended_at,
            subagent=self._usage_above(nested),
            details=nested.recorded,
        )

    def _turn_of(self, call: ModelCall) -> int:
        if call.wrappers and (turn := self._open_calls.get(call.wrappers[0])):
            return turn
        key = (call.run.id, call.turn) if call.run else object()
        if key not in self._turns:
            self._turns[key] = self._turn_count = self._turn_count + 1
            if len(self._turns) > _MAX_REMEMBERED_TURNS:
                self._turns.popitem(last=False)
        if call.run:
            self._last_turn[call.run] = self._turns[key]
        return self._turns[key]

    def _take_from_tool(self, tool: ToolCall, kind: Kind, value: Any) -> None:
        if kind is Kind.START:
            turn = self._last_turn.get(tool.run) if tool.run else None
            self._conversation.begin_tool(tool, turn, value, self._subagent_above(tool))
        elif kind is Kind.ARGUMENTS:
            self._conversation.arguments(tool, value)
        elif kind is Kind.RESULT:
            self._conversation.result(tool, value)
        elif kind is Kind.ERROR:
            exit_code = value.returncode if isinstance(value, CalledProcessError) else None
            self._conversation.mark(tool, c.ERROR, _described(value), exit_code)
        elif kind is Kind.END and tool.status in (c.BLOCKED, c.CANCELLED):
            self._conversation.mark(tool, tool.status)

    def _take_from_root(self, root: Scope, kind: Kind, value: Any) -> None:
        if kind is Kind.OUTPUT:
            self._draft.set_text("output", value)
        elif kind is Kind.ERROR:
            self._draft.set_text("error", _described(value))
        elif kind is Kind.END:
            self._ended_at, self._succeeded = value, root.status == c.SUCCEEDED
            self._draft.set_labels(**_identity(root))
            self._draft.set_labels(**{key: root.recorded.get(key) for key in format.LABELS})

    def _record(self, ended_at: int) -> Record:
        for unfinished in self._subagents.values():
            self._draft.usage.add_subagent(unfinished)
        if "output" not in self._draft and self._succeeded:
            self._draft.set_text("output", self._conversation.answer)
        record = self._draft.record(datetime.fromtimestamp(ended_at / 1e9, UTC))
        del self._draft, self._conversation  # The app may keep the run.
        return record


def _identity(root: Scope) -> dict[str, object]:
    ids = root.span.get_span_context()
    labels: dict[str, object] = {"session_id": root.recorded.get(c.CONVERSATION_ID)}
    if ids.is_valid:
        labels |= {"run_id": format_span_id(ids.span_id), "trace_id": format_trace_id(ids.trace_id)}
    if isinstance(root, Run):
        labels |= {"run_id": root.id, "agent_role": _name(root)}
    return labels | {"status": root.status, "error_type": root.error_type}


def _name(run: Run) -> str | None:
    return run.workflow_id if isinstance(run, Workflow) else run.name


def _tokens(scope: Scope, keys: tuple[str, str, str, str]) -> Tokens:
    given, made, read, written = map(values.count, map(scope.recorded.get, keys))
    return Tokens(given, made, read, written)


def _dollars(scope: Scope) -> float | None:
    known = scope.recorded
    return values.number(known.get(c.COST_AMOUNT)) if known.get(c.COST_CURRENCY) == "USD" else None


def _described(error: BaseException | str) -> str:
    if isinstance(error, str):
        return error
    return ": ".join([type(error).__name__, *filter(None, map(draft.text, error.args))])
