"""The spans of retrieval and indexing. They take known `rag.*` keys only, whatever filter comes after."""

from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry.context import Context, create_key

from opentelemetry_prism import conventions as c
from opentelemetry_prism.backports import Self
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import contexts, values
from opentelemetry_prism.tracing.scopes import Attributes, Scope

MAX_CHUNK_EVENTS = 128
_ENCLOSING = create_key("prism-rag")


def _generation(value: object) -> int | str | None:
    count = values.count(value)
    return values.identifier(value) if count is None else count


_READERS: dict[str, Callable[[object], object]] = {
    c.RAG_TOP_K: values.count,
    c.RAG_SCOPE_COUNT: values.count,
    c.RAG_SCOPE_ID: values.text,
    c.RAG_RESULT_COUNT: values.count,
    c.RAG_EMBEDDER_ID: values.text,
    c.RAG_INDEX_GENERATION: _generation,
    c.RAG_FUSED_CANDIDATES: values.count,
    c.RAG_CHUNK_COUNT: values.count,
    c.RAG_SOURCE_ID: values.text,
}


def _metadata(attributes: object) -> dict[str, Any]:
    given = attributes if isinstance(attributes, Mapping) else {}
    read = ((key, _READERS[key](value)) for key, value in given.items() if key in _READERS)
    return {key: value for key, value in read if value is not None}


class Step(Scope):
    """One stage of a request or of indexing. It needs neither above it."""

    def __init__(
        self, name: str = "", named: Attributes | None = None, attributes: Attributes | None = None
    ) -> None:
        super().__init__()
        self._arguments = (name, named, attributes)

    @guarded("Setting attributes")
    def set_attributes(self, attributes: Attributes) -> None:
        """Only known `rag.*` keys are kept."""
        if self._steps:
            self._buffered.update(_metadata(attributes))

    def _for_call(self, function_name: str | None) -> Self:
        return type(self)(*self._arguments)

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        name, named, attributes = self._arguments
        return name, _metadata(attributes) | _metadata(named)


class _Pipeline(Step):
    """A span with steps below it, which can find it from any depth."""

    @property
    def context(self) -> Context | None:
        context = super().context
        return None if context is None else Context({**context, _ENCLOSING: self})

    @classmethod
    def open_in(cls, context: Context | None = None) -> Self | None:
        found = (contexts.current() if context is None else context).get(_ENCLOSING)
        return found if isinstance(found, cls) and found.is_open else None


class Request(_Pipeline):
    _chunks = 0

    @guarded("Recording a chunk")
    def chunk_retrieved(
        self,
        chunk_id: str | None = None,
        tenant_id: str | None = None,
        corpus_id: str | None = None,
        score: float | None = None,
    ) -> None:
        """One result. All are counted, and the first 128 leave an event."""
        if not self.is_open:
            return
        self._chunks += 1
        if self._chunks <= MAX_CHUNK_EVENTS:
            chunk = {
                c.CHUNK_ID: values.text(chunk_id),
                c.CHUNK_TENANT_ID: values.text(tenant_id),
                c.CHUNK_CORPUS_ID: values.text(corpus_id),
                c.CHUNK_SCORE: values.signed(score),
            }
            self._add_event(c.CHUNK_EVENT, chunk)

    def set_result_count(self, count: int) -> None:
        """Without it, the count is that of the chunks reported, if there were any."""
        self.set_attributes({c.RAG_RESULT_COUNT: count})

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        name, known = super()._describe(parent)
        self._at_start = known
        # These two describe a single scope, and how many were searched may be known only at the end.
        later = (c.RAG_SCOPE_ID, c.RAG_INDEX_GENERATION)
        return name, {c.OPERATION: c.RETRIEVAL} | {key: known[key] for key in known if key not in later}

    def _conclude(self, ended_at: int) -> None:
        known = self._buffered = self._at_start | self._buffered
        if self._chunks:
            known.setdefault(c.RAG_RESULT_COUNT, self._chunks)
        if c.RAG_SCOPE_ID in known:
            known.setdefault(c.RAG_SCOPE_COUNT, 1)
        if known.get(c.RAG_SCOPE_COUNT, 1) != 1:
            known.pop(c.RAG_SCOPE_ID, None)
            known.pop(c.RAG_INDEX_GENERATION, None)


class Index(_Pipeline):
    def set_chunk_count(self, count: int) -> None:
        self.set_attributes({c.RAG_CHUNK_COUNT: count})
