"""The encoders as embedding steps, and the cross-encoder as reranking."""

import functools
from collections.abc import Callable
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation import rag_steps
from opentelemetry_prism.instrumentation.arguments import argument, size
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, StepOpener
from opentelemetry_prism.tracing import rag, values

# The library's own names for the two sides of a search, as a `task` or a `prompt_name`.
_ROLES: dict[str | None, str] = {
    "query": c.EMBED_QUERY_SPAN,
    "document": c.EMBED_INDEX_SPAN,
    "passage": c.EMBED_INDEX_SPAN,
    "corpus": c.EMBED_INDEX_SPAN,
}


def _inputs(args: Arguments, kwargs: Keywords) -> Any:
    # `sentences` is the older keyword, which the library still takes.
    return argument(args, kwargs, 0, "inputs", kwargs.get("sentences"))


def _is_one_text(inputs: object) -> bool:
    return isinstance(inputs, str) or not hasattr(inputs, "__len__")


def _is_one_pair(inputs: object) -> bool:
    return isinstance(inputs, list | tuple) and bool(inputs) and isinstance(inputs[0], str)


def _count(model: Any, inputs: object, is_one: Callable[[object], bool]) -> int | None:
    """`is_one` is the rule of the releases before 5.4, whose models cannot be asked."""
    return 1 if getattr(model, "is_singular_input", is_one)(inputs) else size(inputs)


def _step_by_place() -> str | None:
    current = rag_steps.current_step_name()
    if current in (c.EMBED_QUERY_SPAN, c.EMBED_INDEX_SPAN):
        return current
    if current == c.VECTOR_SEARCH_SPAN or rag.current_request():
        return c.EMBED_QUERY_SPAN
    return c.EMBED_INDEX_SPAN if rag.current_index() else None


def _encode(role: str | None, model: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    count = _count(model, _inputs(args, kwargs), _is_one_text)
    if count == 0:
        return None
    name = (
        _step_by_place()
        or _ROLES.get(role or values.text(kwargs.get("task")))
        or _ROLES.get(values.text(argument(args, kwargs, 1, "prompt_name")))
        or (c.EMBED_QUERY_SPAN if count == 1 else c.EMBED_INDEX_SPAN)
    )
    counts = {c.RAG_CHUNK_COUNT: count} if name == c.EMBED_INDEX_SPAN else {}
    inner = getattr(model, "transformers_model", None)
    embedder = rag_steps.embedder_id(getattr(inner, "name_or_path", None))
    return rag_steps.step(name, {c.RAG_EMBEDDER_ID: embedder}, lambda _: counts)


def _predict(model: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    inputs = _inputs(args, kwargs)
    return rag_steps.step(
        c.RERANK_SPAN, {}, lambda _: {c.RAG_CHUNK_COUNT: _count(model, inputs, _is_one_pair)}
    )


def _rank(model: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    scored = size(argument(args, kwargs, 1, "documents"))
    return rag_steps.step(
        c.RERANK_SPAN,
        {c.RAG_TOP_K: values.count(argument(args, kwargs, 2, "top_k"))},
        lambda ranked: {c.RAG_CHUNK_COUNT: scored, c.RAG_RESULT_COUNT: len(ranked)},
    )


_MODULE = "sentence_transformers"


def _feature(method: str, opener: StepOpener, *, is_in_every_release: bool = False) -> Feature:
    only_if = None if is_in_every_release else f"{_MODULE}:{method}"
    return Feature(f"calls of `{method}`", [rag_steps.blocking(_MODULE, method, opener)], only_if=only_if)


FEATURES = (
    _feature("SentenceTransformer.encode", functools.partial(_encode, None), is_in_every_release=True),
    _feature("SparseEncoder.encode", functools.partial(_encode, None)),
    _feature("MultiVectorEncoder.encode", functools.partial(_encode, None)),
    *(
        _feature(f"{encoder}.encode_{role}", functools.partial(_encode, role))
        for encoder in ("SentenceTransformer", "SparseEncoder", "MultiVectorEncoder")
        for role in ("query", "document")
    ),
    _feature("CrossEncoder.predict", _predict, is_in_every_release=True),
    _feature("CrossEncoder.rank", _rank),
)
