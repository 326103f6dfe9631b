"""A Bedrock call counts once beside other instrumentations, and under langchain-aws."""

import pytest

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.bedrock import BedrockInstrumentor
from opentelemetry_prism.instrumentation.langchain import LangChainInstrumentor
from opentelemetry_prism.tracing import providers
from tests.integrations.test_contract import metric_tokens, tokens
from tests.support.bedrock_server import boto3_client, environment, requests, serve_bedrock

pytest.importorskip("boto3")

CONVERSE, INVOKE = requests("Question")


@pytest.fixture(autouse=True)
def bedrock(server, monkeypatch):
    serve_bedrock(server)
    for name, value in environment(server).items():
        monkeypatch.setenv(name, value)


def test_the_official_instrumentation_keeps_its_aws_spans(server, tracing):
    official = pytest.importorskip("opentelemetry.instrumentation.botocore").BotocoreInstrumentor()
    with tracing(BedrockInstrumentor) as telemetry:
        official.instrument(meter_provider=providers.meter_provider())
        try:
            client = boto3_client(server)
            client.converse(**CONVERSE)
            list(client.converse_stream(**CONVERSE)["stream"])
            assert b"Hello" in client.invoke_model(**INVOKE)["body"].read()
            list(client.invoke_model_with_response_stream(**INVOKE)["body"])
        finally:
            official.uninstrument()
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == [120, 48]
    theirs = {span.context.span_id for span in telemetry.spans if "rpc.method" in span.attributes}
    assert len(theirs) == 4
    assert {span.parent.span_id for span in telemetry.spans if c.INPUT_TOKENS in span.attributes} == theirs


@pytest.mark.parametrize("method", ["invoke", "stream"])
@pytest.mark.parametrize("kind", ["ChatBedrockConverse", "ChatBedrock"])
def test_a_call_of_langchain_aws_has_one_span(server, tracing, kind, method):
    chat = getattr(pytest.importorskip("langchain_aws"), kind)
    with tracing(BedrockInstrumentor, LangChainInstrumentor) as telemetry:
        client = boto3_client(server)
        model = chat(model=INVOKE["modelId"], client=client, bedrock_client=client)
        assert list(getattr(model, method)("Question"))
    assert [span.attributes.get(c.SERVER_PORT) for span in telemetry.spans] == [server.port]
    assert tokens(telemetry.spans) == metric_tokens(telemetry) == [30, 12]


def test_openinference_keeps_the_span_and_we_add_the_metrics(server, tracing):
    peer = pytest.importorskip("openinference.instrumentation.bedrock").BedrockInstrumentor()
    with tracing(BedrockInstrumentor) as telemetry:
        peer.instrument()
        try:
            client = boto3_client(server)
            client.converse(**CONVERSE)
            assert b"Hello" in client.invoke_model(**INVOKE)["body"].read()
        finally:
            peer.uninstrument()
    assert [span.instrumentation_scope.name for span in telemetry.spans] == [type(peer).__module__] * 2
    assert metric_tokens(telemetry) == [60, 24]
