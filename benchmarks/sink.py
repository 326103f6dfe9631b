"""An OTLP receiver in a process of its own, so that its CPU is not counted. It counts and acknowledges."""

import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA

_SPANS, _ATTRIBUTES, _MEASUREMENTS = range(3)


class Recorded(NamedTuple):
    spans: int
    # Those of the spans and of their events.
    attributes: int
    # Those of histograms. A counter does not tell how often it was added to.
    measurements: int


@dataclass
class Sink:
    url: str
    _counts: Any
    _detailed: Any

    @property
    def spans(self) -> int:
        return self._counts[_SPANS]

    @property
    def recorded(self) -> Recorded:
        return Recorded(*self._counts[:])

    @contextmanager
    def in_detail(self) -> Iterator[None]:
        """Attributes and measurements are counted in this block alone, since that takes CPU."""
        self._detailed.value = True
        try:
            yield
        finally:
            self._detailed.value = False


@contextmanager
def sink(*, silent: bool = False) -> Iterator[Sink]:
    """A `silent` sink accepts requests and never answers."""
    context = multiprocessing.get_context("spawn")
    counts, detailed, ports = context.Array("q", 3), context.Value("b", False), context.SimpleQueue()
    process = context.Process(target=_serve, args=(counts, detailed, ports, silent), daemon=True)
    process.start()
    try:
        yield Sink(f"http://127.0.0.1:{ports.get()}", counts, detailed)
    finally:
        process.kill()
        process.join()


def _attributes(scopes: list[Any]) -> int:
    return sum(
        len(part.attributes) for each in scopes for span in each.spans for part in (span, *span.events)
    )


def _new_measurements(body: bytes, totals: dict[tuple, int]) -> int:
    """`totals` has the last count of each cumulative series."""
    new = 0
    for item in ExportMetricsServiceRequest.FromString(body).resource_metrics:
        for scope, metric in ((each.scope, one) for each in item.scope_metrics for one in each.metrics):
            histogram = metric.histogram if metric.HasField("histogram") else metric.exponential_histogram
            for point in histogram.data_points:
                series = (scope.name, metric.name, *sorted(map(str, point.attributes)))
                new += point.count - totals.get(series, 0)
                if histogram.aggregation_temporality != AGGREGATION_TEMPORALITY_DELTA:
                    totals[series] = point.count
    return new


def _serve(counts: Any, detailed: Any, ports: Any, silent: bool) -> None:
    totals: dict[tuple, int] = {}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if silent:
                time.sleep(3600)
            if self.path.endswith("/traces"):
                resources = ExportTraceServiceRequest.FromString(body).resource_spans
                scopes = [scope for item in resources for scope in item.scope_spans]
                with counts.get_lock():
                    counts[_SPANS] += sum(len(scope.spans) for scope in scopes)
                    if detailed.value:
                        counts[_ATTRIBUTES] += _attributes(scopes)
            elif self.path.endswith("/metrics") and detailed.value:
                with counts.get_lock():
                    counts[_MEASUREMENTS] += _new_measurements(body, totals)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    ports.put(server.server_port)
    server.serve_forever()
