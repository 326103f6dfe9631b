"""Bodies within the size limit that hold very many small things."""

import json
import sys
import tracemalloc

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import TraceState

from opentelemetry_prism.ingest import otlp_limits, otlp_spans
from opentelemetry_prism.ingest.otlp_bodies import RefusedError, read_body
from opentelemetry_prism.ingest.outside_filter import OutsideFilter
from opentelemetry_prism.journal.reader import read_spans
from opentelemetry_prism.journal.wire import nested
from tests.support.receiving import JSON, PROTOBUF, add_span, new_request, receiving, runs_request

# The way to each list, as the fields' numbers and JSON names. Lists have plural names.
RESOURCES = [(1, "resourceSpans")]
SCOPES = [*RESOURCES, (2, "scopeSpans")]
SPANS = [*SCOPES, (2, "spans")]
EVENTS, LINKS = [*SPANS, (11, "events")], [*SPANS, (13, "links")]
ATTRIBUTES = [*SPANS, (9, "attributes")]
OF_ONE = "50,000 attributes in one list"
LISTS = {
    "resources": (RESOURCES, 50_000, "50,000 resources"),
    "scopes": (SCOPES, 50_000, "50,000 scopes"),
    "spans": (SPANS, 50_000, "50,000 spans"),
    "events": (EVENTS, 100_000, "100,000 events and links"),
    "links": (LINKS, 100_000, "100,000 events and links"),
    "of a span": (ATTRIBUTES, 50_000, OF_ONE),
    "of a resource": ([*RESOURCES, (1, "resource"), (1, "attributes")], 50_000, OF_ONE),
    "of a scope": ([*SCOPES, (1, "scope"), (3, "attributes")], 50_000, OF_ONE),
    "of an event": ([*EVENTS, (3, "attributes")], 50_000, OF_ONE),
    "of a link": ([*LINKS, (4, "attributes")], 50_000, OF_ONE),
}


def body_of(media_type, path, count, copies=1):
    """`copies` of a resource that has `count` empty messages at the end of `path`."""
    *above, (number, name) = path
    if media_type == PROTOBUF:
        body = nested(number, b"") * count
        for number, _ in reversed(above):
            body = nested(number, body)
        return body * copies
    items = ",".join(["{}"] * count)
    for _, outer in reversed(above):
        items, name = f'{{"{name}":[{items}]}}' if name.endswith("s") else f'{{"{name}":{items}}}', outer
    return f'{{"{name}":[{",".join([items] * copies)}]}}'.encode()


def refusal(body, media_type):
    with pytest.raises(RefusedError) as caught:
        read_body(body, media_type, "identity")
    return f"{caught.value.status.value} {caught.value}"


def too_many(limit):
    return f"413 The body holds more than {limit}. Send smaller batches."


@pytest.mark.parametrize("media_type", [PROTOBUF, JSON])
@pytest.mark.parametrize("kind", LISTS)
def test_one_more_than_a_limit_is_refused(media_type, kind):
    path, most, limit = LISTS[kind]
    assert refusal(body_of(media_type, path, most + 1), media_type) == too_many(limit)


@pytest.mark.parametrize("media_type", [PROTOBUF, JSON])
def test_a_limit_is_for_the_whole_request_and_can_be_reached(media_type):
    _, rejected = read_body(body_of(media_type, SPANS, 10_000, copies=5), media_type, "identity")
    assert rejected.total() == 50_000
    assert refusal(body_of(media_type, SPANS, 10_001, copies=5), media_type) == too_many("50,000 spans")
    many = body_of(media_type, ATTRIBUTES, 50_000, copies=11)
    assert refusal(many, media_type) == too_many("500,000 attributes")


@pytest.mark.parametrize("media_type", [PROTOBUF, JSON])
def test_values_in_an_array_count_as_fields(media_type):
    values = [*ATTRIBUTES, (2, "value"), (5, "arrayValue"), (1, "values")]
    assert refusal(body_of(media_type, values, 2_000_001), media_type) == too_many("2,000,000 fields")


def test_a_body_of_millions_of_messages_is_refused_before_it_is_parsed():
    # The parser would find that these end badly, and the answer would be 400.
    assert refusal(body_of(PROTOBUF, SPANS, 8_000_000) + b"\xff", PROTOBUF) == too_many("50,000 spans")
    body = body_of(JSON, RESOURCES, 2_000_000)
    tracemalloc.start()
    try:
        assert refusal(body, JSON) == too_many("2,000,000 fields")
        assert tracemalloc.get_traced_memory()[1] < 3 * len(body)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("media_type", [PROTOBUF, JSON])
def test_text_that_looks_like_fields_is_not_counted(media_type):
    request, text = new_request(), '\n"{[,,,\\' * 450_000
    span = add_span(request, 1, 1, "long", {"first": "\\", "text": text, "count": -1})
    span.flags = 1
    span.attributes.add(key="share").value.double_value = 0.5
    body = (
        request.SerializeToString() if media_type == PROTOBUF else json.dumps(MessageToDict(request)).encode()
    )
    (read,), _ = read_body(body, media_type, "identity")
    assert dict(read.attributes) == {"first": "\\", "text": text, "count": -1, "share": 0.5}
    assert refusal(body[:-3], media_type).startswith("400")


def test_a_large_ordinary_request_passes_the_count():
    body = runs_request(range(1, 101)).SerializeToString() * 120
    assert sum(byte & 7 == 2 for byte in body[: len(body) // 120]) * 120 > otlp_limits._SAFE_TO_PARSE
    otlp_limits.check_protobuf(body)


def test_a_resource_is_not_multiplied_by_its_scopes(journal_dir):
    def request(scopes):
        made = new_request(note="a b " * 200_000, service__name="wide")
        for number in range(1, scopes + 1):
            group = made.resource_spans[0].scope_spans.add()
            group.scope.name = f"scope-{number}"
            group.spans.append(add_span(new_request(), scopes, number, "step", {}))
        return made

    with receiving() as server:
        refused = server.post(request(5000))
        assert (refused.status_code, b"32 MiB of resources" in refused.content) == (413, True)
        assert server.post(request(2)).status_code == 200
    first, second = (span.source for span in read_spans(journal_dir))
    assert first.resource == second.resource and b"wide" in first.resource
    assert (b"scope-1" in first.scope, b"scope-2" in second.scope) == (True, True)


def test_the_filter_does_not_keep_the_keys_of_spans_that_have_very_many():
    outside, first = OutsideFilter(), f"key.{id(OutsideFilter)}"
    references = sys.getrefcount(first)
    for lead in (first, "second", "third", "fourth"):
        attributes = dict.fromkeys([lead, *(f"{lead}.{number}" for number in range(3000))], 1)
        span = ReadableSpan("wide", resource=Resource.get_empty(), attributes=attributes)
        assert outside.filter_span(span).attributes == attributes
    assert sys.getrefcount(first) == references


@given(st.lists(st.sampled_from(["a=1", "b=x y", " c@d=2\t", "a=2", "", "B=1", "e=", "f=1=2"]), max_size=4))
def test_a_trace_state_reads_as_the_api_reads_it(members):
    # Older releases of the API refuse spaces around the first and the last member, which W3C allows.
    expected = TraceState.from_header([member.strip() for member in members])
    assert dict(otlp_spans.context(1, 1, 0, ",".join(members)).trace_state) == dict(expected)


def test_a_trace_state_that_is_too_long_or_not_valid_is_left_out_in_silence(caplog):
    members = [f"k{number}=v" for number in range(33)]
    assert len(otlp_spans.context(1, 1, 0, ",".join(members[:32])).trace_state) == 32
    for header in (",".join(members), f"k=a{' ' * 10**6}b"):
        assert not otlp_spans.context(1, 1, 0, header).trace_state
    assert not caplog.records
