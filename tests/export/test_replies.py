import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from opentelemetry_prism.export.responses import read_retry_after, read_success
from opentelemetry_prism.export.retry_policy import ACCEPTED, Verdict, partial_success


@pytest.mark.parametrize(
    "body", [b"", b"OK\n", b'"ok"', b"{}", b"\n\0", b'{"id":1}', b'{"partialSuccess":{"rejectedSpans":null}}']
)
def test_an_acknowledgement_is_accepted(body):
    assert read_success(body, "text/html") == ACCEPTED


@pytest.mark.parametrize(
    "body",
    [b"\n<html>Sign in</html>", b"Unauthorized", b"Hi", b'{"error":"no"}', b'"denied"', b"[" * 9999],
    ids=len,
)
def test_anything_else_holds_the_cursor(body):
    assert read_success(body, "text/plain").verdict is Verdict.HOLD


@given(
    st.integers(0, 2**63 - 1), st.text(), st.sampled_from(["application/x-protobuf", "application/json", ""])
)
@example(1, "x" * 119, "")
@example(1, "x" * 56, "")
def test_a_partial_success_is_read_whatever_its_label(count, message, content_type):
    reply = ExportTraceServiceResponse(partial_success={"rejected_spans": count, "error_message": message})
    assert read_success(reply.SerializeToString(), content_type) == partial_success(count, message)


def test_a_partial_success_is_read_from_json():
    body = b'{"partialSuccess":{"rejectedLogRecords":"4","errorMessage":"old"}}'
    assert read_success(body, "application/json") == partial_success(4, "old")


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (" 7 ", 7),
        ("Thu, 01 Jan 1970 00:01:00 GMT", 50),
        ("Thu Jan  1 00:01:00 1970", 50),
        ("soon", 0),
        (None, 0),
    ],
)
def test_retry_after_has_two_forms(header, seconds):
    assert read_retry_after(header, 10) == seconds
