"""Qdrant's two clients. They sit above its local, REST and gRPC back ends."""

from typing import Any

from opentelemetry_prism.instrumentation import rag_steps
from opentelemetry_prism.instrumentation.arguments import argument, size
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, around

_SYSTEM = "qdrant"
_DEFAULT_LIMIT = 10


def _collection(args: Arguments, kwargs: Keywords) -> object:
    return argument(args, kwargs, 0, "collection_name")


def _query(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    limit = argument(args, kwargs, 6, "limit", _DEFAULT_LIMIT)
    return rag_steps.search(_SYSTEM, _collection(args, kwargs), limit, lambda result: len(result.points))


def _query_batch(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    return rag_steps.search(
        _SYSTEM, _collection(args, kwargs), None, lambda results: sum(len(one.points) for one in results)
    )


def _query_groups(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    # Its `limit` counts groups, not results.
    return rag_steps.search(
        _SYSTEM, _collection(args, kwargs), None, lambda result: sum(len(one.hits) for one in result.groups)
    )


def _write_points(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    points = argument(args, kwargs, 1, "points")
    # A `Batch` holds its points as columns.
    return rag_steps.write(_SYSTEM, _collection(args, kwargs), size(getattr(points, "ids", points)))


def _write_vectors(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    vectors = argument(args, kwargs, 1, "vectors")
    # Named vectors come as one array for each name, with a row for each point.
    rows = next(iter(vectors.values()), None) if isinstance(vectors, dict) else vectors
    return rag_steps.write(_SYSTEM, _collection(args, kwargs), size(rows))


_AWAITED = {
    "query_points": _query,
    "query_batch_points": _query_batch,
    "query_points_groups": _query_groups,
    "upsert": _write_points,
    "update_vectors": _write_points,
}
# These block, on the async client too.
_BLOCKING = {"upload_points": _write_points, "upload_collection": _write_vectors}

PATCHES = (
    *(
        patch
        for name, opener in _AWAITED.items()
        for patch in around("qdrant_client", f"QdrantClient.{name}", f"AsyncQdrantClient.{name}", opener)
    ),
    *(
        rag_steps.blocking("qdrant_client", f"{client}.{name}", opener)
        for name, opener in _BLOCKING.items()
        for client in ("QdrantClient", "AsyncQdrantClient")
    ),
)
FEATURES = (Feature("its calls", PATCHES),)
