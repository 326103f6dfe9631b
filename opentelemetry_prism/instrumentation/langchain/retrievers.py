"""A LangChain retriever's call, as `rag_request`."""

from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, around
from opentelemetry_prism.tracing.rag_scopes import MAX_CHUNK_EVENTS, Request


class _Retrieval(Call[Request]):
    def observe(self, result: Any) -> None:
        if isinstance(result, list):
            self.scope.set_result_count(len(result))
            for document in result[:MAX_CHUNK_EVENTS]:
                # Rerankers leave this key. The rest of the metadata is the app's, and may be content.
                score = getattr(document, "metadata", {}).get("relevance_score")
                self.scope.chunk_retrieved(getattr(document, "id", None), score=score)


def _open(retriever: Any, _args: Arguments, kwargs: Keywords) -> _Retrieval | None:
    if Request.open_in() is not None:
        return None  # Retrievers wrap one another, and the outermost is the request.
    options = {**vars(retriever), **(getattr(retriever, "search_kwargs", None) or {}), **kwargs}
    return _Retrieval(Request(c.RAG_REQUEST_SPAN, {c.RAG_TOP_K: options.get("k", options.get("top_k"))}))


FEATURES = (
    Feature(
        "retriever calls",
        around("langchain_core.retrievers", "BaseRetriever.invoke", "BaseRetriever.ainvoke", _open),
    ),
)
