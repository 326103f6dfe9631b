"""Chroma's collections. They sit above its embedded and HTTP back ends, so one set of patches serves all."""

from typing import Any

from opentelemetry_prism.instrumentation import rag_steps
from opentelemetry_prism.instrumentation.arguments import argument, size
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, around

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


_OPENERS = {"query": _query, "search": _search, "add": _write, "upsert": _write, "update": _write}

PATCHES = tuple(
    patch
    for name, opener in _OPENERS.items()
    for patch in around(
        "chromadb.api.models",
        f"Collection.Collection.{name}",
        f"AsyncCollection.AsyncCollection.{name}",
        opener,
    )
)
FEATURES = (Feature("its calls", PATCHES),)
