import asyncio

import pytest

pytest.importorskip("google.genai")

from opentelemetry_prism.instrumentation.google_genai import GoogleGenAIInstrumentor
from tests.integrations.subjects.gemini import client_of
from tests.support.model_server import Reply
from tests.support.retried_calls import assert_one_record, assert_one_run


@pytest.mark.parametrize("is_async", [False, True])
def test_a_retried_call_is_one_run(server, trajectories, tracing, is_async):
    server.script(*[Reply(status=429, body=b'{"error": {"code": 429}}')] * 2)
    client = client_of(server, retry_options={"attempts": 3, "initial_delay": 0.01, "max_delay": 0.01})
    request = {"model": "gemini-test", "contents": "A question."}

    async def call():
        async with client.aio as opened:
            await opened.models.generate_content(**request)

    with tracing(GoogleGenAIInstrumentor) as telemetry:
        asyncio.run(call()) if is_async else client.models.generate_content(**request)
    assert_one_run(telemetry.spans)
    assert_one_record(telemetry.spans, trajectories())
