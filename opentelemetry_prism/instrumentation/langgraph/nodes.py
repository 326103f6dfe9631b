"""One task of a graph: a node's pass, a `Send`, or a call of a `@task`. Its retries share its span."""

from collections.abc import Callable
from types import TracebackType
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.langgraph import refusals
from opentelemetry_prism.instrumentation.langgraph.graphs import Agent, Graph
from opentelemetry_prism.instrumentation.langgraph.loops import LoopNode
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step
from opentelemetry_prism.tracing import outcomes
from opentelemetry_prism.tracing.scopes import current_scope
from opentelemetry_prism.tracing.workflows import Node

_ENDING = Guard("Ending a node's pass")


class _Pass:
    def __init__(self, node: LoopNode) -> None:
        self._node, self._block = node, node.activate()

    def __enter__(self) -> Callable[[Any], object]:
        self._block.__enter__()
        return _ignore

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._block.__exit__(kind, error, trace)
        with _ENDING:
            if outcomes.classify(error)[0] == c.SUCCEEDED and self._node.status is None:
                self._node.end_pass()
            else:
                self._node.end(error)


def _ignore(_result: object) -> None:
    pass


def open_task(_instance: None, args: Arguments, kwargs: Keywords) -> Step | None:
    task, run = argument(args, kwargs, 0, "task"), current_scope()
    if task.name == "__start__":
        return None
    if isinstance(run, Agent):
        return refusals.watch(task)
    # A node that an edge triggers runs once in a step. Sends to one node run side by side.
    if isinstance(run, Graph) and task.path[0] == "__pregel_pull" and (node := run.begin_pass(task.name)):
        return _Pass(node)
    return Call(Node(task.name))
