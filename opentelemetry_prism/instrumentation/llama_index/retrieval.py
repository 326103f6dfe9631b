"""Retrievers and query engines as `rag_request`, and the stages below it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry.context import Context, create_key

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.arguments import argument, is_a, size
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.llama_index.dispatcher import Entry, Opener
from opentelemetry_prism.instrumentation.llama_index.streams import is_stream, within
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, around
from opentelemetry_prism.instrumentation.rag_steps import blocking, current_step_name, embedder_id
from opentelemetry_prism.tracing import contexts, rag_scopes
from opentelemetry_prism.tracing.rag_scopes import MAX_CHUNK_EVENTS, Request
from opentelemetry_prism.tracing.scopes import Attributes

_ASSEMBLY = create_key("prism-llama-index-assembly")


class _Retrieval(Call[Request]):
    def __init__(self, retriever: object) -> None:
        super().__init__(Request(c.RAG_REQUEST_SPAN, {c.RAG_TOP_K: _top_k(retriever)}))
        self._retrieves = retriever is not None

    def observe(self, result: Any) -> None:
        # A streaming engine calls the model only when the app reads, after the request has ended.
        if is_a(result, "StreamingResponse", "AsyncStreamingResponse") and is_stream(result.response_gen):
            result.response_gen = within(self.scope.activate(), result.response_gen)
        found = getattr(result, "source_nodes", result)
        # An engine that does not report its sources leaves the same empty list as one that found nothing.
        if isinstance(found, list) and (found or self._retrieves):
            self.scope.set_result_count(len(found))
            for item in found[:MAX_CHUNK_EVENTS]:
                self.scope.chunk_retrieved(getattr(item, "node_id", None), score=getattr(item, "score", None))


class _Search(Call[rag_scopes.Step]):
    def observe(self, result: Any) -> None:
        self.scope.set_attributes({c.RAG_RESULT_COUNT: size(result)})


class _Fusion(Call[rag_scopes.Step]):
    def observe(self, result: Any) -> None:
        self.scope.set_attributes({c.RAG_FUSED_CANDIDATES: size(result)})


def _stage(name: str, facts: Attributes, kind: type[Call[rag_scopes.Step]] = _Search) -> Step | None:
    """None inside a stage of the same name. A traced store or encoder beneath joins this one in turn."""
    return None if current_step_name() == name else kind(rag_scopes.Step(name, facts))


def _top_k(retriever: object) -> object:
    return getattr(retriever, "similarity_top_k", None) or getattr(retriever, "_similarity_top_k", None)


def _retrieve(entry: Entry) -> Step | None:
    is_request = is_a(entry.instance, "BaseRetriever") and Request.open_in() is None
    return _Retrieval(entry.instance) if is_request else None


def _query(entry: Entry) -> Step | None:
    is_request = is_a(entry.instance, "BaseQueryEngine") and Request.open_in() is None
    return _Retrieval(getattr(entry.instance, "_retriever", None)) if is_request else None


def _lexical(entry: Entry) -> Step | None:
    if not is_a(entry.instance, "BM25Retriever"):
        return None
    return _stage(c.LEXICAL_SPAN, {c.RAG_TOP_K: _top_k(entry.instance)})


def _vector_search(retriever: Any, _args: Arguments, _kwargs: Keywords) -> Step | None:
    return _stage(c.VECTOR_SEARCH_SPAN, {c.RAG_TOP_K: _top_k(retriever)})


def _fusion(*_: object) -> Step | None:
    return _stage(c.FUSION_SPAN, {}, _Fusion)


def _rerank(postprocessor: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    # Rerankers share no class that filters lack, but the library's all have the word in their name.
    if not any("rerank" in kind.__name__.lower() for kind in type(postprocessor).__mro__):
        return None
    scored = size(argument(args, kwargs, 0, "nodes"))
    return _stage(
        c.RERANK_SPAN, {c.RAG_TOP_K: getattr(postprocessor, "top_n", None), c.RAG_CHUNK_COUNT: scored}
    )


def _embed(entry: Entry) -> Step | None:
    count = size(entry.arguments["texts"]) if "texts" in entry.arguments else 1
    is_nested = current_step_name() in (c.EMBED_QUERY_SPAN, c.EMBED_INDEX_SPAN)
    if count == 0 or is_nested or not is_a(entry.instance, "BaseEmbedding"):
        return None
    embedder = embedder_id(entry.instance.model_name)
    facts = {c.RAG_EMBEDDER_ID: None if embedder == "unknown" else embedder}
    if "query" in entry.method or Request.open_in() is not None:
        return _stage(c.EMBED_QUERY_SPAN, facts, Call)
    return _stage(c.EMBED_INDEX_SPAN, {**facts, c.RAG_CHUNK_COUNT: count}, Call)


def _synthesize(entry: Entry) -> Step | None:
    chunks = size(entry.arguments.get("nodes"))
    if not chunks or not is_a(entry.instance, "BaseSynthesizer") or _assembly() is not None:
        return None
    return _assembling(rag_scopes.Step(c.PROMPT_ASSEMBLY_SPAN, {c.RAG_CHUNK_COUNT: chunks}))


@contextmanager
def _assembling(step: rag_scopes.Step) -> Iterator[Callable[[Any], object]]:
    """No one method builds the prompt, so the span runs from here to the first model call, its sibling."""
    step.start()
    try:
        with contexts.Block(Context({**contexts.current(), _ASSEMBLY: step})):
            yield lambda _: None
    except BaseException as error:
        step.end(error)
        raise
    step.end()


def _assembly() -> rag_scopes.Step | None:
    step = contexts.current().get(_ASSEMBLY)
    return step if isinstance(step, rag_scopes.Step) and step.is_open else None


def end_assembly() -> None:
    """A model is about to be called, so the prompt is ready."""
    if (step := _assembly()) is not None:
        step.end()


_OPENERS: dict[str, Opener] = {
    "retrieve": _retrieve,
    "query": _query,
    "synthesize": _synthesize,
    "get_query_embedding": _embed,
    "get_text_embedding": _embed,
    "get_text_embedding_batch": _embed,
}
OPENERS = _OPENERS | {f"a{name}": opener for name, opener in _OPENERS.items()} | {"_retrieve": _lexical}

_FUSION = "llama_index.core.retrievers.fusion_retriever"

FEATURES = (
    Feature(
        "vector searches",
        around(
            "llama_index.core.indices.vector_store.retrievers.retriever",
            "VectorIndexRetriever._get_nodes_with_embeddings",
            "VectorIndexRetriever._aget_nodes_with_embeddings",
            _vector_search,
        ),
    ),
    Feature(
        "reranking",
        around(
            "llama_index.core.postprocessor.types",
            "BaseNodePostprocessor.postprocess_nodes",
            "BaseNodePostprocessor.apostprocess_nodes",
            _rerank,
        ),
    ),
    *(
        Feature(records, [blocking(_FUSION, f"QueryFusionRetriever.{method}", _fusion)])
        for records, method in (
            ("fusion by rank", "_reciprocal_rerank_fusion"),
            ("fusion by score", "_relative_score_fusion"),
            ("simple fusion", "_simple_fusion"),
        )
    ),
)
