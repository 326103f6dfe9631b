"""What is particular to Bedrock through aiobotocore: its retries, its body and its streams."""

import asyncio
import json

import pytest

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.bedrock import AioBedrockInstrumentor, BedrockInstrumentor
from tests.support.bedrock_server import aiobotocore_client, requests, serve_bedrock
from tests.support.model_server import Reply

pytest.importorskip("aiobotocore")

CONVERSE, INVOKE = requests("Question")


@pytest.fixture
def facts_of(server, tracing):
    def run(program, *keys):
        async def main():
            async with aiobotocore_client(server, retries={"mode": "standard"}) as client:
                await program(client)

        serve_bedrock(server)
        with tracing(BedrockInstrumentor, AioBedrockInstrumentor) as telemetry:
            asyncio.run(main())
        return [tuple(map(span.attributes.get, keys)) for span in telemetry.spans]

    return run


def test_each_attempt_has_a_span(server, facts_of):
    server.script(Reply(status=503))
    found = facts_of(
        lambda client: client.converse(**CONVERSE), "prism.attempt", c.ERROR_TYPE, c.INPUT_TOKENS
    )
    assert found == [(1, "503", None), (2, None, 30)]


def test_the_app_reads_the_body_in_pieces(facts_of):
    async def program(client):
        body = (await client.invoke_model(**INVOKE))["body"]
        answer = json.loads(b"".join([piece async for piece in body.iter_chunks(7)]))
        assert answer["content"][0]["text"] == Reply().text

    assert facts_of(program, c.INPUT_TOKENS, "gen_ai.response.finish_reasons") == [(30, ("end_turn",))]


def test_an_error_in_a_stream_fails_the_span(server, facts_of):
    async def program(client):
        stream = (await client.converse_stream(**CONVERSE))["stream"]
        with pytest.raises(client.exceptions.ClientError):
            async for _ in stream:
                pass

    server.script(Reply(fault="error"))
    assert facts_of(program, c.ERROR_TYPE, c.INPUT_TOKENS) == [("modelStreamErrorException", None)]
