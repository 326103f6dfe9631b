import asyncio

import pytest

pytest.importorskip("qdrant_client")

import numpy as np
from qdrant_client import AsyncQdrantClient, QdrantClient, models

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.qdrant_client import QdrantInstrumentor
from tests.integrations.subject import tree_of
from tests.integrations.subjects.qdrant import POINTS, QUERY, SPACE, VECTORS, new_client
from tests.support.processes import run_app

STORE = {"db.system.name": "qdrant", "db.collection.name": "docs"}
HAS_SEARCH = hasattr(QdrantClient, "search")


@pytest.fixture
def telemetry(tracing):
    with tracing(QdrantInstrumentor) as found:
        yield found


def described(telemetry):
    return [(span.name, dict(span.attributes)) for span in telemetry.spans]


def test_each_kind_of_write_is_one_index_span_with_its_count(telemetry):
    client = new_client()
    client.upsert(collection_name="docs", points=POINTS)
    client.upsert("docs", models.Batch(ids=[0, 1, 2], vectors=VECTORS))
    client.update_vectors("docs", [models.PointVectors(id=n, vector=v) for n, v in enumerate(VECTORS)])
    client.upload_points("docs", POINTS)
    client.upload_collection("docs", np.array(VECTORS))
    client.upload_collection("docs", {"": np.array(VECTORS)})
    assert described(telemetry) == [("rag_index", STORE | {"rag.chunk_count": 3})] * 6


def test_a_generator_of_points_is_not_consumed_or_counted(telemetry):
    client = new_client()
    client.upload_points("docs", (point for point in POINTS))
    assert client.count("docs").count == 3
    assert described(telemetry) == [("rag_index", STORE)]


def test_the_async_clients_upload_still_blocks(telemetry):
    client = AsyncQdrantClient(":memory:")
    asyncio.run(client.create_collection("docs", SPACE))
    assert client.upload_points("docs", POINTS) is None
    assert described(telemetry) == [("rag_index", STORE | {"rag.chunk_count": 3})]


def test_each_kind_of_query_is_one_search_with_its_count(tracing):
    client = new_client()
    client.upsert("docs", POINTS)
    with tracing(QdrantInstrumentor) as telemetry:
        client.query_points("docs", **QUERY)
        client.query_points("docs", [1.0, 0.0])
        client.query_points("docs", [1.0, 0.0], None, None, None, None, 1)
        client.query_batch_points("docs", [models.QueryRequest(query=[1.0, 0.0], limit=2)] * 2)
        client.query_points_groups("docs", "owner", [1.0, 0.0], group_size=2)
    counts = [{"rag.top_k": k, "rag.result_count": n} for k, n in ((2, 2), (10, 3), (1, 1))]
    counts += [{"rag.result_count": 4}, {"rag.result_count": 2}]
    assert described(telemetry) == [("retrieval.vector_search", STORE | one) for one in counts]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("kind", [QdrantClient, AsyncQdrantClient])
def test_the_methods_that_later_releases_dropped_are_traced_where_they_exist(telemetry, kind):
    def call(method, *arguments, **options):
        result = getattr(client, method)("docs", *arguments, **options)
        return asyncio.run(result) if asyncio.iscoroutine(result) else result

    client, vector = kind(":memory:"), VECTORS[0]
    call("create_collection", SPACE)
    if not HAS_SEARCH:
        with pytest.raises(AttributeError):
            call("search", vector)
        assert telemetry.spans == []
        return
    call("upload_records", records=[models.Record(**point.model_dump()) for point in POINTS])
    pair = [models.ContextExamplePair(positive=vector, negative=VECTORS[2])]
    call("search", vector)
    call("search", vector, None, None, 1)
    call("recommend", [vector], None, None, None, 2)
    call("discover", vector, pair, None, None, 2)
    call("search_batch", [models.SearchRequest(vector=vector, limit=2)] * 2)
    call("recommend_batch", [models.RecommendRequest(positive=[vector], limit=1)] * 2)
    call("discover_batch", [models.DiscoverRequest(target=vector, context=pair, limit=3)])
    call("search_groups", vector, "owner", group_size=2)
    call("recommend_groups", "owner", [vector])
    counts = [{"rag.top_k": k, "rag.result_count": n} for k, n in ((10, 3), (1, 1), (2, 2), (2, 2))]
    counts += [{"rag.result_count": n} for n in (4, 2, 3, 2, 1)]
    assert described(telemetry) == [
        ("rag_index", STORE | {"rag.chunk_count": 3}),
        *(("retrieval.vector_search", STORE | one) for one in counts),
    ]


def test_calls_nest_in_open_rag_spans_and_open_no_second_one(telemetry):
    client = new_client()
    with prism.rag.index():
        client.upsert("docs", POINTS)
    with prism.rag.request():
        client.query_points("docs", **QUERY)
        with prism.rag.vector_search():
            client.query_points("docs", **QUERY)
    assert tree_of(telemetry.spans) == "rag_index\nrag_request\n" + "  retrieval.vector_search\n" * 2


def test_the_apps_step_is_joined_under_the_distribution_too(receiver):
    source = """
        import opentelemetry_prism as prism
        from qdrant_client import QdrantClient, models
        client = QdrantClient(":memory:")
        client.create_collection("docs", models.VectorParams(size=1, distance="Dot"))
        with prism.rag.vector_search(attributes={"rag.top_k": 50}):
            client.query_points("docs", [1.0])
    """
    run_app(source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    (span,) = receiver.spans
    found = {one.key: one.value.string_value or one.value.int_value for one in span.attributes}
    assert found == STORE | {"rag.top_k": 50, "rag.result_count": 0}
