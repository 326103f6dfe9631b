"""One call of a vector store or an encoder as a RAG step: a span of its own, or part of an open one."""

from collections.abc import Callable
from pathlib import PurePath
from types import TracebackType
from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry.context import Context, create_key
from opentelemetry.instrumentation.utils import is_instrumentation_enabled

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.patches import Patch, StepOpener, around
from opentelemetry_prism.tracing import contexts, values
from opentelemetry_prism.tracing.rag_scopes import Index, Step
from opentelemetry_prism.tracing.scopes import Attributes, current_scope

# Reads a call's counts from its result. It runs only on success, so the library has accepted the arguments.
Counter = Callable[[Any], Attributes]

# The step that the library call in progress reports to.
_SERVED = create_key("prism-rag-call")
# For each open step: what its first call worked on, and the totals of the counts that are ours to write.
_tallies: WeakKeyDictionary[Step, tuple[Attributes, dict[str, int]]] = WeakKeyDictionary()


def blocking(module: str, name: str, opener: StepOpener) -> Patch:
    """Patches a method that has no async twin."""
    return around(module, name, name, opener)[0]


def embedder_id(model_name: object) -> str | None:
    """A hub id has two parts at most. Of a path, which may name the user, only the last folder is kept."""
    if (name := values.text(model_name)) is None:
        return None
    path = PurePath(name)
    return path.name if path.is_absolute() or len(path.parts) > 2 else name


def current_step_name() -> str | None:
    scope = current_scope()
    return getattr(scope.span, "name", None) if isinstance(scope, Step) and scope.is_open else None


def search(system: str, collection: object, top_k: object, found: Callable[[Any], int]) -> "Call | None":
    facts = {c.DB_SYSTEM: system, c.DB_COLLECTION: values.text(collection), c.RAG_TOP_K: values.count(top_k)}
    return step(c.VECTOR_SEARCH_SPAN, facts, lambda result: {c.RAG_RESULT_COUNT: found(result)})


def write(system: str, collection: object, chunks: int | None) -> "Call | None":
    facts = {c.DB_SYSTEM: system, c.DB_COLLECTION: values.text(collection)}
    return step(c.RAG_INDEX_SPAN, facts, lambda _: {c.RAG_CHUNK_COUNT: chunks})


def step(name: str, facts: Attributes, counter: Counter) -> "Call | None":
    """None for a call that the library makes to itself, because the outer call stands for it."""
    if not is_instrumentation_enabled():
        return None
    is_index = name == c.RAG_INDEX_SPAN
    scope = Index.open_in() if is_index else current_scope() if current_step_name() == name else None
    if not isinstance(scope, Step):
        return Call(Index(name) if is_index else Step(name), facts, counter, owns=True)
    return None if contexts.current().get(_SERVED) is scope else Call(scope, facts, counter, owns=False)


class Call:
    """Writes to the span itself, so that whatever the scope's owner sets, which lands at the end, wins."""

    __slots__ = ("_block", "_counter", "_facts", "_owns", "_scope", "_totals")

    def __init__(self, scope: Step, facts: Attributes, counter: Counter, *, owns: bool) -> None:
        self._scope, self._counter, self._owns = scope, counter, owns
        self._facts = {key: value for key, value in facts.items() if value is not None}
        self._block: contexts.Block | None = None
        self._totals: dict[str, int] = {}

    def __enter__(self) -> Callable[[Any], object]:
        self._begin()
        return self._observe

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._block is not None:
            self._block.__exit__(kind, error, trace)
        if self._owns:
            self._scope.end(error)

    @guarded("Tracing a retrieval call")
    def _begin(self) -> None:
        scope = self._scope
        context = scope.start().context if self._owns else contexts.current()
        if context is None:
            return
        self._block = contexts.Block(Context({**context, _SERVED: scope}))
        self._block.__enter__()
        if self._owns:
            scope.span.set_attributes(self._facts)
            self._totals = {c.RAG_CHUNK_COUNT: 0, c.RAG_RESULT_COUNT: 0}
        else:
            self._join()

    def _join(self) -> None:
        span = self._scope.span
        stated = getattr(span, "attributes", None) or {}
        unstated = {key: 0 for key in (c.RAG_CHUNK_COUNT, c.RAG_RESULT_COUNT) if key not in stated}
        first, totals = _tallies.setdefault(self._scope, (self._facts, unstated))
        # The same chunks may go to a second store, so only calls like the first are added up.
        if first == self._facts:
            self._totals = totals
            span.set_attributes({key: value for key, value in first.items() if key not in stated})

    @guarded("Reading a retrieval result")
    def _observe(self, result: object) -> None:
        totals = self._totals
        for key, count in self._counter(result).items():
            if key in totals and count is not None and self._scope.is_open:
                totals[key] += count
                written = None
                # Another thread may have added to the total while this one wrote it.
                while written != totals[key]:
                    written = totals[key]
                    self._scope.span.set_attribute(key, written)
