"""Crews and flows as workflows, a flow's methods as nodes, and an agent's work on one task."""

import asyncio
import functools
from collections.abc import Callable
from types import TracebackType
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.arguments import argument, is_a
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.crewai import names
from opentelemetry_prism.instrumentation.crewai.tools import ToolUse
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step
from opentelemetry_prism.tracing import content, outcomes
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.delegation import Delegation
from opentelemetry_prism.tracing.scopes import Scope, current_scope
from opentelemetry_prism.tracing.workflows import Node, Workflow

# An agent's loop and the memory's steps are built as flows.
_INNER_FLOWS = ("crewai.agents.", "crewai.experimental.agent_executor", "crewai.memory.")

outcomes.register_pauses("crewai.flow.async_feedback.types.HumanFeedbackPending")


class _Kickoff(Workflow):
    def __init__(self, name: object, default: str | None, inputs: object) -> None:
        self.inputs = names.short_inputs(inputs) | _inputs_above(current_scope())
        super().__init__(names.short(name, self.inputs) or default)


class _Work(Run):
    def __init__(self, agent: Any, task: object, parent: Scope | None) -> None:
        super().__init__(names.of_agent(agent, _inputs_above(parent)))
        self.of = (id(agent), id(task))


class _Running(Call[Run]):
    def __init__(self, scope: Run, prompt: object) -> None:
        super().__init__(scope)
        self._prompt = prompt

    def begin(self) -> None:
        self.scope.set_input(self._prompt or None)

    def observe(self, result: Any) -> None:
        if is_a(result, "HumanFeedbackPending"):
            self.scope.suspend()
        elif content.enabled():
            self.scope.set_output(result.raw if is_a(result, "CrewOutput", "LiteAgentOutput") else result)


class _Delegated(_Running):
    """A coworker's work. The tool that asked for it turns its failure into text."""

    def __init__(self, scope: Run, prompt: object, tool: ToolUse) -> None:
        super().__init__(scope, prompt)
        self._tool, self._delegation = tool, Delegation(scope._arguments[0])

    def __enter__(self) -> Callable[[Any], object]:
        self._delegation.__enter__()
        return super().__enter__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._tool.failure = None if error is None else c.TOOL_ERROR
        try:
            super().__exit__(kind, error, trace)
        finally:
            self._delegation.__exit__(kind, error, trace)


def crew(instance: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if _starts_again(instance, args, kwargs):
        return None
    inputs = argument(args, kwargs, 0, "inputs")
    return _Running(_Kickoff(instance.name, "crew", inputs or getattr(instance, "_inputs", None)), inputs)


def flow(instance: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if _is_inner(instance.__class__) or _starts_again(instance, args, kwargs):
        return None
    inputs = argument(args, kwargs, 0, "inputs")
    return _Running(_Kickoff(instance.name, _class_name(instance), inputs), inputs)


def resumed_flow(instance: Any, args: Arguments, kwargs: Keywords) -> Step:
    scope = _Kickoff(instance.name, _class_name(instance), None)
    return _Running(scope, argument(args, kwargs, 0, "feedback"))


def flow_method(instance: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    return None if _is_inner(instance.__class__) else Call(Node(argument(args, kwargs, 0, "method_name")))


def task(agent: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    given = argument(args, kwargs, 0, "task")
    return _work(agent, given, given.description)


def request(agent: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if _restores(args, kwargs, 3):
        return None
    return _work(agent, None, argument(args, kwargs, 0, "messages"))


def sync_request(agent: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    """Inside an event loop, `kickoff` only returns the coroutine of `kickoff_async`."""
    return None if asyncio._get_running_loop() else request(agent, args, kwargs)


def _work(agent: Any, given: object, prompt: object) -> Step | None:
    parent = current_scope()
    # A retry after an error, or an override that calls `super()`.
    if isinstance(parent, _Work) and parent.of == (id(agent), id(given)):
        return None
    scope = _Work(agent, given, parent)
    if isinstance(parent, ToolUse) and parent.delegates:
        return _Delegated(scope, prompt, parent)
    return _Running(scope, prompt)


def _starts_again(instance: Any, args: Arguments, kwargs: Keywords) -> bool:
    """To stream, or to go on from a checkpoint, a kickoff does its work through a second one."""
    return getattr(instance, "stream", None) is True or _restores(args, kwargs, 2)


def _restores(args: Arguments, kwargs: Keywords, position: int) -> bool:
    return getattr(argument(args, kwargs, position, "from_checkpoint"), "restore_from", None) is not None


def _inputs_above(scope: Scope | None) -> frozenset[str]:
    while scope is not None and not isinstance(scope, _Kickoff):
        scope = scope.run
    return scope.inputs if scope else frozenset()


def _class_name(instance: object) -> str:
    return type(instance).__name__.partition("[")[0]


@functools.lru_cache(256)
def _is_inner(kind: type) -> bool:
    return any(each.__module__.startswith(_INNER_FLOWS) for each in kind.__mro__)
