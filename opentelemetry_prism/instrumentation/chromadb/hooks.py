"""Chroma's collections. They sit above its embedded and HTTP back ends, so one set of patches serves all."""

from typing import Any

from opentelemetry_prism.instrumentation import rag_steps
from opentelemetry_prism.instrumentation.arguments import argument, size
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, StepOpener, around

_SYSTEM = "chroma"
_DEFAULT_RESULTS = 10


def _found(result: Any) -> int:
    return sum(map(len, result["ids"]))


def _query(collection: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    top_k = argument(args, kwargs, 5, "n_results", _DEFAULT_RESULTS)
    return rag_steps.search(_SYSTEM, collection.name, top_k, _found)


def _search(collection: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    return rag_steps.search(_SYSTEM, collection.name, None, _found)


def _write(collection: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    ids = argument(args, kwargs, 0, "ids")
    return rag_steps.write(_SYSTEM, collection.name, 1 if isinstance(ids, str) else size(ids))


def _feature(method: str, opener: StepOpener, only_if: str | None = None) -> Feature:
    names = f"Collection.Collection.{method}", f"AsyncCollection.AsyncCollection.{method}"
    return Feature(f"calls of `{method}`", around("chromadb.api.models", *names, opener), only_if=only_if)


FEATURES = (
    _feature("query", _query),
    _feature("search", _search, only_if="chromadb:Collection.search"),
    *(_feature(method, _write) for method in ("add", "upsert", "update")),
)
