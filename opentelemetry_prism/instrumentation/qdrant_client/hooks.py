"""Qdrant's two clients. They sit above its local, REST and gRPC back ends."""

from typing import Any

from opentelemetry_prism.instrumentation import rag_steps
from opentelemetry_prism.instrumentation.arguments import argument, size
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, StepOpener, around

_MODULE = "qdrant_client"
_SYSTEM = "qdrant"
_DEFAULT_LIMIT = 10


def _collection(args: Arguments, kwargs: Keywords) -> object:
    return argument(args, kwargs, 0, "collection_name")


def _points(result: Any) -> int:
    # The methods that 1.16 dropped return a bare list.
    return len(getattr(result, "points", result))


def _query(limit_position: int) -> StepOpener:
    def open_step(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
        limit = argument(args, kwargs, limit_position, "limit", _DEFAULT_LIMIT)
        return rag_steps.search(_SYSTEM, _collection(args, kwargs), limit, _points)

    return open_step


def _query_batch(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    return rag_steps.search(
        _SYSTEM, _collection(args, kwargs), None, lambda results: sum(map(_points, results))
    )


def _query_groups(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    # Its `limit` counts groups, not results.
    return rag_steps.search(
        _SYSTEM, _collection(args, kwargs), None, lambda result: sum(len(one.hits) for one in result.groups)
    )


def _write_points(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    points = argument(args, kwargs, 1, "points", kwargs.get("records"))
    # A `Batch` holds its points as columns.
    return rag_steps.write(_SYSTEM, _collection(args, kwargs), size(getattr(points, "ids", points)))


def _write_vectors(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    vectors = argument(args, kwargs, 1, "vectors")
    # Named vectors come as one array for each name, with a row for each point.
    rows = next(iter(vectors.values()), None) if isinstance(vectors, dict) else vectors
    return rag_steps.write(_SYSTEM, _collection(args, kwargs), size(rows))


def _feature(method: str, opener: StepOpener, *, is_dropped: bool = False) -> Feature:
    names = f"QdrantClient.{method}", f"AsyncQdrantClient.{method}"
    # Uploads block, on the async client too.
    if method.startswith("upload_"):
        patches = tuple(rag_steps.blocking(_MODULE, name, opener) for name in names)
    else:
        patches = around(_MODULE, *names, opener)
    return Feature(f"calls of `{method}`", patches, only_if=f"{_MODULE}:{names[0]}" if is_dropped else None)


_METHODS: dict[str, StepOpener] = {
    "query_points": _query(6),
    "query_batch_points": _query_batch,
    "query_points_groups": _query_groups,
    "upsert": _write_points,
    "update_vectors": _write_points,
    "upload_points": _write_points,
    "upload_collection": _write_vectors,
}
_DROPPED_METHODS: dict[str, StepOpener] = {
    "search": _query(4),
    "recommend": _query(5),
    "discover": _query(5),
    "search_batch": _query_batch,
    "recommend_batch": _query_batch,
    "discover_batch": _query_batch,
    "search_groups": _query_groups,
    "recommend_groups": _query_groups,
    "upload_records": _write_points,
}

FEATURES = (
    *(_feature(method, opener) for method, opener in _METHODS.items()),
    *(_feature(method, opener, is_dropped=True) for method, opener in _DROPPED_METHODS.items()),
)
