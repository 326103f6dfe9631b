"""A chain that is called outside any run, as one workflow. The runnables inside it make no spans."""

from collections.abc import Callable
from contextlib import nullcontext
from inspect import isasyncgen, isgenerator
from typing import Any

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument, is_a
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, around
from opentelemetry_prism.tracing import content, contexts, values
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.decorators import _async_generator, _generator
from opentelemetry_prism.tracing.workflows import Workflow

# By module, the runnables that run others or the app's code, and the methods that each defines itself.
# A binding, a history wrapper and a router only pass the call on.
_CHAINS: dict[str, dict[str, tuple[str, ...]]] = {
    "base": {
        "Runnable": ("batch", "batch_as_completed"),
        "RunnableSequence": ("invoke", "batch", "stream", "transform"),
        "RunnableParallel": ("invoke", "stream", "transform"),
        "RunnableLambda": ("invoke", "stream", "transform"),
        "RunnableGenerator": ("invoke", "stream", "transform"),
        "RunnableEachBase": ("invoke",),
    },
    "branch": {"RunnableBranch": ("invoke", "stream")},
    "fallbacks": {"RunnableWithFallbacks": ("invoke", "batch", "stream")},
    "passthrough": {"RunnableAssign": ("invoke", "stream", "transform")},
    "retry": {"RunnableRetry": ("invoke", "batch")},
}
_KINDS = ("Chain", *(owner for owners in _CHAINS.values() for owner in owners if owner != "Runnable"))


class Chain(Workflow):
    def __init__(self, runnable: Any, config: Any) -> None:
        # A parallel's own `get_name` lists its keys, which can be data.
        super().__init__(_name(runnable, config) or type(runnable).__name__.partition("[")[0])
        self.runnable_id = id(runnable)


class _ChainStep(Call[Chain]):
    def __init__(self, runnable: Any, args: Arguments, kwargs: Keywords) -> None:
        super().__init__(Chain(runnable, argument(args, kwargs, 1, "config")))
        self._input = argument(args, kwargs, 0, "input", kwargs.get("inputs"))

    def begin(self) -> None:
        if content.enabled() and not is_a(self._input, "generator", "async_generator"):
            self.scope.set_input(self._input)

    def observe(self, result: Any) -> None:
        if content.enabled():
            self.scope.set_output((result.content or result) if is_a(result, "BaseMessage") else result)


class _BatchStep(_ChainStep):
    def observe(self, result: Any) -> None:
        # With `return_exceptions`, a batch returns even if it has no result at all.
        if result and all(isinstance(each, Exception) for each in result):
            self.scope.end(result[0])
        else:
            super().observe(result)


def _name(runnable: Any, config: Any) -> str | None:
    """The outermost name. It is a metric label, and a `run_name` of several words may quote the input."""
    config = config[0] if isinstance(config, list | tuple) and config else config
    own = getattr(runnable, "__dict__", {})
    given = config.get("run_name") if isinstance(config, dict) else None
    if name := values.identifier(given) or values.identifier(own.get("name")):
        return name
    inner = own.get("bound", own.get("runnable"))
    return None if inner is None else _name(inner, getattr(inner, "__dict__", {}).get("config"))


@guarded("Tracing a chain")
def _is_outermost() -> bool:
    context = contexts.current()
    scope: Any = context.get(contexts.SCOPE)
    if scope is not None and (scope.run is not None or isinstance(scope, Run)):
        return False
    # A span between a chat model and the calls that it is made of would have both count the tokens.
    return contexts.FALLBACK not in context


def _open(runnable: Any, args: Arguments, kwargs: Keywords) -> _ChainStep | None:
    return _ChainStep(runnable, args, kwargs) if _is_outermost() else None


def _open_batch(runnable: Any, args: Arguments, kwargs: Keywords) -> _ChainStep | None:
    """Models and prompts inherit the same `batch`."""
    if _is_outermost() and is_a(runnable, *_KINDS):
        inputs = argument(args, kwargs, 0, "inputs")
        if not isinstance(inputs, list) or inputs:
            return _BatchStep(runnable, args, kwargs)
    return None


def _streams(
    opener: Callable[[Any, Arguments, Keywords], _ChainStep | None],
) -> Callable[[Callable[..., Any], Any, Arguments, Keywords], Any]:
    open_step = guarded("Tracing a chain's stream")(opener)

    def call(wrapped: Callable[..., Any], runnable: Any, args: Arguments, kwargs: Keywords) -> Any:
        # Some of these methods are plain functions that return a generator, so the result decides.
        stream = wrapped(*args, **kwargs)
        if not (_is_outermost() and (isgenerator(stream) or isasyncgen(stream))):
            return stream
        traced = _generator if isgenerator(stream) else _async_generator
        return traced(lambda: stream, lambda: open_step(runnable, args, kwargs) or nullcontext())()

    return call


def patches(module: str, owner: str, *methods: str) -> list[Patch]:
    """For these methods of a class, and their async twins."""
    found: list[Patch] = []
    for method in methods:
        names, opener = (
            (f"{owner}.{method}", f"{owner}.a{method}"),
            _open_batch if "batch" in method else _open,
        )
        if method in ("invoke", "batch"):
            found += around(module, *names, opener)
        else:
            found += (Patch(module, name, _streams(opener)) for name in names)
    return found


def features(module: str) -> tuple[Feature, ...]:
    return tuple(
        Feature(f"runs of a `{owner}`", patches(f"langchain_core.runnables.{module}", owner, *methods))
        for owner, methods in _CHAINS[module].items()
    )
