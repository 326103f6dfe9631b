"""One run of a graph: a workflow, or an agent if `create_agent` or `create_react_agent` built it."""

import functools
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from types import TracebackType
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.langgraph.loops import Pass
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords
from opentelemetry_prism.instrumentation.unfinished import cancel_at_exit
from opentelemetry_prism.tracing import content, contexts
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.scopes import current_scope
from opentelemetry_prism.tracing.sessions import Session
from opentelemetry_prism.tracing.workflows import Workflow

# What the limit middleware of `create_agent` raises.
_LIMITS = {"ModelCallLimitExceededError": "model_calls", "ToolCallLimitExceededError": "tool_calls"}
# For `create_agent` and `create_react_agent`: the node that calls the model, and the module that defines it.
_MODEL_NODES = {"model": "langchain.agents.factory", "agent": "langgraph.prebuilt.chat_agent_executor"}
_UNNAMED = "LangGraph"


class Agent(Run):
    """Its nodes are the framework's own, and have no spans."""


class Graph(Workflow):
    def __init__(self, graph: Any) -> None:
        super().__init__(graph.name)
        self._passes: Counter[str] = Counter()

    def next_pass(self, name: str) -> Pass:
        self._passes[name] += 1
        return Pass(name, self._passes[name] - 1)


class GraphStep(Call[Run]):
    def __init__(self, graph: Any, args: Arguments, kwargs: Keywords) -> None:
        own = graph.config or {}
        super().__init__(_agent(graph, own.get("metadata") or {}) or Graph(graph))
        self._input = argument(args, kwargs, 0, "input")
        self._session = _session(argument(args, kwargs, 1, "config") or {}, own)

    def begin(self) -> None:
        cancel_at_exit(self.scope)
        if content.enabled():
            self.scope.set_input(_gist(self._input))

    def finish(self, error: BaseException | None) -> None:
        if limit := _LIMITS.get(type(error).__name__):
            self.scope.exhaust(limit)

    def __enter__(self) -> Callable[[Any], object]:
        self._session.__enter__()
        return super().__enter__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        super().__exit__(kind, error, trace)
        self._session.__exit__(kind, error, trace)


def _agent(graph: Any, metadata: Keywords) -> Agent | None:
    """Only the later releases of `create_agent` mark their graphs."""
    if metadata.get("ls_integration") == "langchain_create_agent":
        return Agent(metadata.get("lc_agent_name"))
    nodes = getattr(getattr(graph, "builder", None), "nodes", {})
    for name, module in _MODEL_NODES.items():
        function = getattr(nodes[name].runnable, "func", None) if name in nodes else None
        if getattr(function, "__module__", None) == module and not _is_superseded(module):
            return Agent(None if graph.name == _UNNAMED else graph.name)
    return None


def _is_superseded(module: str) -> bool:
    """Once deprecated, `create_react_agent` makes a workflow, as users' dashboards have it."""
    return hasattr(getattr(sys.modules[module], "create_react_agent", None), "__deprecated__")


def _gist(state: Any) -> object:
    """Of a state that is only a chat, the last message: the others are steps of their own."""
    if not (isinstance(state, dict) and state.keys() == {"messages"}):
        return state
    last = state["messages"]
    last = last[-1] if isinstance(last, list) and last else last
    if isinstance(last, dict):
        return last.get("content", last)
    return last[-1] if isinstance(last, tuple) and last else getattr(last, "content", last)


def _session(*configs: Any) -> contexts.Block:
    """A session that the app or an outer graph has opened stands."""
    if c.CONVERSATION_ID not in contexts.stamp(contexts.current()):
        for config in configs:
            # LangGraph moves keys that it does not know into `configurable`.
            thread = config.get("thread_id", (config.get("configurable") or {}).get("thread_id"))
            if thread is not None:
                return Session(thread).activate()
    return contexts.Block(None)


def leave_loop(loop: Any, args: Arguments, _kwargs: Keywords) -> nullcontext[Callable[[Any], object]]:
    """An outermost graph's loop swallows its interrupt, so `stream` returns as if it had finished."""
    return nullcontext(functools.partial(_read_ending, loop, args[1]))


@guarded("Reading a graph's ending")
def _read_ending(loop: Any, error: BaseException | None, suppressed: bool | None) -> None:
    run = current_scope()
    if not isinstance(run, Agent | Graph):
        return
    # Apps often break out of a stream as soon as it shows an interrupt.
    left_paused = isinstance(error, GeneratorExit) and any(
        write[1] == "__interrupt__" for write in loop.checkpoint_pending_writes
    )
    if suppressed or left_paused:
        run.suspend()
    elif error is None and loop.status == "out_of_steps":
        limit = loop.config["recursion_limit"]
        run.exhaust("recursion_limit", used=limit, limit=limit)
    elif error is None and content.enabled():
        run.set_output(_gist(loop.output))
