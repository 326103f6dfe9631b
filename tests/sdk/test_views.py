import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider

from opentelemetry_prism import conventions
from opentelemetry_prism.sdk.compat import series_cap
from opentelemetry_prism.sdk.views import MAX_SERIES, low_cardinality_views

IDS = {"gen_ai.conversation.id": "c", "gen_ai.response.id": "r", "prism.run.id": "u", "mcp.session.id": "s"}


@pytest.fixture
def reader():
    return InMemoryMetricReader()


@pytest.fixture
def meter(reader):
    provider = MeterProvider([reader], views=low_cardinality_views(), shutdown_on_exit=False)
    return provider.get_meter("any.library")


def points(reader):
    """Fails unless there is exactly one stream."""
    (metric,) = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    return metric.data.data_points


@pytest.mark.parametrize("instrument", ["histogram", "counter"])
@pytest.mark.parametrize(
    ("name", "label"),
    [
        (conventions.AGENT_DURATION, conventions.AGENT_NAME),
        (conventions.OPERATION_DURATION, conventions.REQUEST_MODEL),
        (conventions.TOKEN_USAGE, conventions.TOKEN_TYPE),
        (conventions.TOOL_DURATION, conventions.TOOL_NAME),
        ("prism.workflow.duration", "prism.workflow.status"),
        ("gen_ai.client.inference.usage.input_tokens", "gen_ai.token.modality"),
        ("llm.openai.chat_completions.exceptions", "error.type"),
        ("mcp.client.operation.duration", "mcp.method.name"),
    ],
)
def test_ids_reach_neither_labels_nor_exemplars(meter, reader, instrument, name, label):
    record = (
        meter.create_counter(name).add if instrument == "counter" else meter.create_histogram(name).record
    )
    with TracerProvider(shutdown_on_exit=False).get_tracer("app").start_as_current_span("work") as span:
        record(1, IDS | {label: "kept"})
    (point,) = points(reader)
    assert point.attributes == {label: "kept"}
    (exemplar,) = point.exemplars
    assert exemplar.span_id == span.get_span_context().span_id
    assert not exemplar.filtered_attributes


def test_an_instrument_keeps_its_buckets(meter, reader):
    buckets = conventions.TOKEN_BUCKETS
    meter.create_histogram(conventions.TOKEN_USAGE, explicit_bucket_boundaries_advisory=buckets).record(5)
    assert tuple(points(reader)[0].explicit_bounds) == buckets


def test_other_metrics_are_untouched(meter, reader):
    meter.create_counter("shop.orders").add(1, IDS)
    assert points(reader)[0].attributes == IDS


def test_series_are_capped_where_the_sdk_can_and_totals_stay_true(meter, reader):
    counter = meter.create_counter("llm.calls")
    for number in range(MAX_SERIES + 500):
        counter.add(1, {conventions.REQUEST_MODEL: f"model-{number}"})
    series = points(reader)
    assert len(series) == MAX_SERIES + (1 if series_cap.AVAILABLE else 500)
    assert sum(point.value for point in series) == MAX_SERIES + 500
