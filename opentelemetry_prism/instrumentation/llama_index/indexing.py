"""Building an index, inserting into one and running an ingestion pipeline, as `rag_index`."""

from contextlib import nullcontext
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.arguments import argument, is_a, size
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.llama_index.dispatcher import Entry, Opener
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, around
from opentelemetry_prism.instrumentation.rag_steps import blocking
from opentelemetry_prism.tracing.rag_scopes import Index


class _OurIndex(Index):
    """Told apart from the app's own, whose chunk count is the app's to set."""


class _Indexing(Call[Index]):
    def __init__(self, chunks: int | None = None) -> None:
        super().__init__(_OurIndex(c.RAG_INDEX_SPAN))
        self._chunks = chunks

    def observe(self, result: Any) -> None:
        # A pipeline returns its chunks.
        self.scope.set_attributes({c.RAG_CHUNK_COUNT: self._chunks or size(result)})


def _documents(*_: object) -> Step | None:
    return _Indexing() if Index.open_in() is None else None


def _nodes(_index: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    chunks, above = size(argument(args, kwargs, 0, "nodes")), Index.open_in()
    if above is None:
        # Opening an existing store builds an index of no nodes.
        return None if chunks == 0 else _Indexing(chunks)
    if isinstance(above, _OurIndex):
        return nullcontext(lambda _: above.set_attributes({c.RAG_CHUNK_COUNT: chunks}))
    return None


def _pipeline(entry: Entry) -> Step | None:
    return _documents() if is_a(entry.instance, "IngestionPipeline") else None


OPENERS: dict[str, Opener] = {"run": _pipeline, "arun": _pipeline}

_ANY, _VECTOR = "llama_index.core.indices.base", "llama_index.core.indices.vector_store.base"

FEATURES = (
    Feature(
        "building an index",
        (
            blocking(_ANY, "BaseIndex.from_documents", _documents),
            blocking(_ANY, "BaseIndex.build_index_from_nodes", _nodes),
        ),
    ),
    Feature(
        "building a vector index from nodes",
        # Below the public method, which drops empty nodes.
        [blocking(_VECTOR, "VectorStoreIndex._build_index_from_nodes", _nodes)],
        [blocking(_VECTOR, "VectorStoreIndex.build_index_from_nodes", _nodes)],
    ),
    Feature(
        "inserting into an index",
        (
            *around(_ANY, "BaseIndex.insert", "BaseIndex.ainsert", _documents),
            *around(_ANY, "BaseIndex.insert_nodes", "BaseIndex.ainsert_nodes", _nodes),
            *around(_VECTOR, "VectorStoreIndex.insert_nodes", "VectorStoreIndex.ainsert_nodes", _nodes),
        ),
    ),
)
