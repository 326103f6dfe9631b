"""The content side of a stream. It fails by itself, and when it is off it looks at nothing."""

import functools
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Concatenate, ParamSpec

from opentelemetry_prism.agent_clis.chunks import Chunks
from opentelemetry_prism.agent_clis.work import Call, Ending, Tool
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.trajectories import draft, format
from opentelemetry_prism.trajectories.usage import Tokens

P = ParamSpec("P")

_MAX_SUBAGENTS = 1024
_GUARD = Guard("Recording part of a trajectory")


def _optional(method: Callable[Concatenate["Notes", P], None]) -> Callable[Concatenate["Notes", P], None]:
    @functools.wraps(method)
    def call(notes: "Notes", /, *args: P.args, **kwargs: P.kwargs) -> None:
        if notes.on:
            with _GUARD:
                return method(notes, *args, **kwargs)
            notes.incomplete = True
        return None

    return call


class Notes:
    def __init__(self, *, on: bool) -> None:
        self.on = on
        self.incomplete = False
        self._draft = draft.Draft()
        self._prompt: str | None = None
        self._subagents: OrderedDict[int, format.Record] = OrderedDict()
        self._tokens = Tokens()
        self._least_total: int | None = None

    @_optional
    def text(self, key: str, value: object) -> None:
        self._draft.set_text(key, _joined(value))

    @_optional
    def prompt(self, value: object) -> None:
        """The first is the run's. An echo of it adds nothing, and any other is a step."""
        if "user_input" not in self._draft:
            self._prompt = self._draft.set_text("user_input", value)
            return
        first, self._prompt = self._prompt, None
        if first is None or first != draft.text(value):
            self.step(format.USER_MESSAGE, value)

    @_optional
    def names(self, key: str, values: Iterable[object]) -> None:
        self._draft.add_names(key, values)

    @_optional
    def models(self, models: Iterable[str | None]) -> None:
        for model in models:
            self._draft.usage.add_model(draft.name(model))

    @_optional
    def step(
        self,
        kind: str,
        content: object,
        *,
        tool: str | None = None,
        tool_id: str | None = None,
        turn: int | None = None,
        key: Hashable = None,
        status: str | None = None,
        exit_code: int | None = None,
        parent: int | None = None,
    ) -> None:
        """A step with a `key` replaces the one before it with that key.

        A result has its tool's `status`. `parent` is the number of the tool whose subagent took the step.
        """
        step = draft.step(
            kind,
            _joined(content),
            tool=tool,
            tool_id=tool_id,
            turn=turn,
            status=status,
            exit_code=exit_code,
            subagent=self._subagent(parent),
        )
        self._draft.steps.put(object() if key is None else key, step)

    @_optional
    def subagent(self, tool: Tool, name: str | None) -> None:
        """Names the subagent of a tool, for the steps and calls that have the tool as their `parent`."""
        self._subagents[tool.number] = draft.subagent(tool.number, name, tool.id, tool.parent)
        if len(self._subagents) > _MAX_SUBAGENTS:
            self._subagents.popitem(last=False)

    def _subagent(self, parent: int | None) -> format.Record | None:
        return None if parent is None else self._subagents.get(parent) or draft.subagent(parent)

    @_optional
    def hold_place(self, key: Hashable) -> None:
        self._draft.steps.put(key)

    @_optional
    def item(self, item_id: str, item_type: str | None, disposition: str) -> None:
        entry = {"item_id": draft.name(item_id), "item_type": draft.name(item_type)}
        self._draft.source_items.put(item_id, format.known(entry) | {"disposition": disposition})

    @_optional
    def call(self, call: Call, provider: str | None) -> None:
        stamp = call.end and call.end.stamp
        self._draft.add_call(
            call.turn,
            call.name,
            call.tokens,
            provider=provider,
            at_ns=stamp,
            details=call.details,
            made_by=self._subagent(call.parent),
            least_output=call.least_output,
        )
        self._tokens = Tokens.total((self._tokens, call.tokens))
        if call.least_output is not None:
            self._least_total = (self._least_total or 0) + call.least_output

    def record(
        self, labels: Mapping[str, object], ending: Ending, counts: Mapping[str, int] | None, when: datetime
    ) -> format.Record:
        usage = self._draft.usage
        if ending.tokens:
            usage.reported_tokens = ending.tokens
        elif self._least_total is not None:
            usage.least_output = self._least_total + (self._tokens.output or 0)
            usage.reported_tokens = replace(self._tokens, output=None)
        usage.reported_cost = ending.cost
        self._draft.dispositions = counts
        self._draft.set_labels(**labels, status=ending.status, error_type=ending.error_type)
        self._draft.incomplete = self.incomplete
        return self._draft.record(when)


def _joined(value: object) -> object:
    return value.text() if isinstance(value, Chunks) else value
