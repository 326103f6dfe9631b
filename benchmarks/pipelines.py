"""The two pipelines under comparison, and the span that both are given."""

import os
import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, Tracer

import opentelemetry_prism as prism


@contextmanager
def stock(url: str) -> Iterator[TracerProvider]:
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    yield provider
    provider.shutdown()


@contextmanager
def ours(url: str) -> Iterator[TracerProvider]:
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(OTEL_PRISM_DIR=directory, OTEL_EXPORTER_OTLP_ENDPOINT=url)
        provider = TracerProvider()
        provider.add_span_processor(prism.PrismSpanProcessor())
        yield provider
        provider.shutdown()


def start_chat_span(tracer: Tracer, number: int) -> Span:
    """Twelve attributes. As in real traffic, the response's id never repeats and the token counts vary."""
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4.1",
        "gen_ai.request.temperature": 0.2,
        "gen_ai.conversation.id": f"conversation-{number // 10}",
        "server.address": "api.openai.com",
        "server.port": 443,
    }
    span = tracer.start_span("chat gpt-4.1", kind=SpanKind.CLIENT, attributes=attributes)
    span.set_attributes(
        {
            "gen_ai.response.model": "gpt-4.1-2025-04-14",
            "gen_ai.response.id": f"chatcmpl-{random.getrandbits(96):024x}",
            "gen_ai.response.finish_reasons": ("stop",),
            "gen_ai.usage.input_tokens": 200 + number * 7919 % 20_000,
            "gen_ai.usage.output_tokens": number * 31 % 700,
        }
    )
    return span
