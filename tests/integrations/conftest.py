import os
from contextlib import contextmanager

import pytest
from opentelemetry.sdk.trace import SpanProcessor

from opentelemetry_prism.testing import in_memory_telemetry
from opentelemetry_prism.tracing import providers
from tests.integrations.subject import OFFLINE
from tests.support.loopback import refuse_other_hosts
from tests.support.model_server import ModelServer

os.environ.update(OFFLINE)
refuse_other_hosts()


class OpenSpans(SpanProcessor):
    def __init__(self):
        self.open, self.unfiltered = {}, []

    def on_start(self, span, parent_context=None):
        self.open[span.context.span_id] = span.name

    def on_end(self, span):
        del self.open[span.context.span_id]
        self.unfiltered.append(span)


@pytest.fixture
def server(monkeypatch, tmp_path):
    # Each new HTTP client would otherwise spend most of a run on loading certificates.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with ModelServer() as running:
        for name, value in running.environment().items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def tracing():
    """`with tracing(*instrumentor classes) as telemetry`. Its `watch` sees open and unfiltered spans."""

    @contextmanager
    def traced(*instrumentors):
        for instrumentor in instrumentors:
            instrumentor().instrument()
        try:
            with in_memory_telemetry(instrument=False) as telemetry:
                telemetry.watch = OpenSpans()
                providers.tracer().span_processor.add_span_processor(telemetry.watch)
                yield telemetry
        finally:
            for instrumentor in instrumentors:
                instrumentor().uninstrument()

    return traced
