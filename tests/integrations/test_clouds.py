"""Each client of Bedrock, Vertex AI and Azure names that cloud, and has its price."""

import json

import anthropic
import openai
import pytest
from genai_prices import Usage as Counts
from genai_prices import calc_price

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.timeline import summarize_run
from tests.support.model_apis import CHAT, MESSAGES
from tests.support.model_server import Reply, Usage, render
from tests.support.priced_replies import HAS_EVERY_RATE

BEDROCK, VERTEX, AZURE, FOUNDRY = "aws.bedrock", "gcp.vertex_ai", "azure.ai.openai", "azure.ai.inference"
SELLERS = {BEDROCK: "aws", VERTEX: "google", AZURE: "azure", FOUNDRY: "azure", "anthropic": "anthropic"}
CLAUDE, CLAUDE_ON_AWS = "claude-sonnet-4-5-20250929", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
QUESTION = [{"role": "user", "content": "Question"}]
USAGE = Usage(20_000, 1000)


def at(url):
    return {"base_url": f"https://{url}", "api_key": "key"}


def assert_billed(spans, provider, listed, output=USAGE.output):
    """`listed` is the model's name in the price table. The oldest table lacks many."""
    (span,) = spans
    facts = tuple(map(span.attributes.get, (c.PROVIDER, c.INPUT_TOKENS, c.OUTPUT_TOKENS)))
    assert facts == (provider, USAGE.input, output)
    cost = summarize_run(spans).cost
    if HAS_EVERY_RATE or cost is not None:
        counts = Counts(input_tokens=USAGE.input, output_tokens=output)
        price = float(calc_price(counts, listed, provider_id=SELLERS[provider]).total_price)
        assert price > 0
        assert cost and (cost.amount, cost.partial) == (pytest.approx(price, abs=1e-6), False)


def answer(server, model):
    def respond(request):
        body = render(request.path, request.json, Reply(usage=USAGE))[0]
        return Reply(body=json.dumps(body | {"model": model}).encode())

    server.respond = respond


def on_loopback(server, httpx):
    """An HTTP client that sends every request to the server, whatever host it names."""

    class Transport(httpx.HTTPTransport):
        def handle_request(self, request):
            url = f"{server.url}{request.url.raw_path.decode()}"
            return super().handle_request(httpx.Request("POST", url, content=request.read()))

    return httpx.Client(transport=Transport(verify=False), trust_env=False)


def client_class(library, name):
    """The clients that the floor has must be in every release."""
    if name in ("AnthropicBedrockMantle", "AnthropicFoundry", "AnthropicAWS", "BedrockOpenAI"):
        return getattr(library, name, None) or pytest.skip(f"This release is older than {name}")
    return getattr(library, name)


AWS = {"aws_region": "us-east-1", "api_key": "key"}
SIGNED = {"aws_region": "us-east-1", "aws_access_key": "id", "aws_secret_key": "key"}
GOOGLE = {"access_token": "token", "project_id": "p"}
MANTLE = "bedrock-mantle.us-east-1.api.aws"
OPUS, OPUS_ON_AWS = "claude-opus-4-7", "anthropic.claude-opus-4-7"


@pytest.mark.parametrize(
    ("name", "options", "asked", "answered", "provider", "listed"),
    [
        ("AnthropicBedrock", SIGNED, CLAUDE_ON_AWS, CLAUDE, BEDROCK, CLAUDE_ON_AWS),
        ("AnthropicBedrock", SIGNED, f"global.{OPUS_ON_AWS}", OPUS, BEDROCK, f"global.{OPUS_ON_AWS}"),
        ("AnthropicBedrockMantle", AWS, OPUS_ON_AWS, OPUS, BEDROCK, f"us.{OPUS_ON_AWS}"),
        ("Anthropic", at(f"{MANTLE}/anthropic"), OPUS_ON_AWS, OPUS, BEDROCK, f"us.{OPUS_ON_AWS}"),
        (
            "AnthropicVertex",
            GOOGLE | {"region": "global"},
            "claude-sonnet-4-5@20250929",
            CLAUDE,
            VERTEX,
            CLAUDE,
        ),
        ("AnthropicFoundry", {"resource": "a", "api_key": "key"}, "deployed", CLAUDE, FOUNDRY, CLAUDE),
        ("AnthropicFoundry", at("gateway.example"), "deployed", CLAUDE, FOUNDRY, CLAUDE),
        ("Anthropic", at("a.services.ai.azure.com/anthropic"), "deployed", CLAUDE, FOUNDRY, CLAUDE),
        ("Anthropic", at("a.openai.azure.com/anthropic"), "deployed", CLAUDE, FOUNDRY, CLAUDE),
        ("AnthropicAWS", AWS | {"workspace_id": "w"}, CLAUDE, CLAUDE, "anthropic", CLAUDE),
        ("Anthropic", at("gateway.example"), CLAUDE, CLAUDE, "anthropic", CLAUDE),
    ],
)
def test_anthropics_clients(server, tracing, monkeypatch, name, options, asked, answered, provider, listed):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    kind = client_class(anthropic, name)
    if options is SIGNED:  # Signing needs boto3.
        kind = type(name, (kind,), {"_prepare_request": lambda self, request: None})
    answer(server, answered)
    with tracing(AnthropicInstrumentor) as telemetry:
        client = kind(**options, http_client=on_loopback(server, MESSAGES.httpx))
        client.messages.create(model=asked, max_tokens=9, messages=QUESTION)
    assert_billed(telemetry.spans, provider, listed)


GPT, OSS, GEMINI = "gpt-4.1-2025-04-14", "openai.gpt-oss-120b-1:0", "gemini-2.5-flash"
LLAMA = "llama-4-maverick-17b-128e-instruct-maas"
DEPLOYED = {"azure_endpoint": "https://gateway.example", "api_key": "key", "api_version": "2024-10-21"}
OPENAPI = "v1/projects/p/locations/l/endpoints/openapi"


@pytest.mark.parametrize(
    ("name", "options", "model", "provider", "listed"),
    [
        ("AzureOpenAI", DEPLOYED, GPT, AZURE, GPT),
        ("OpenAI", at("a.openai.azure.com/openai/v1"), GPT, AZURE, GPT),
        ("OpenAI", at("a.openai.azure.us/openai/v1"), GPT, AZURE, GPT),
        ("OpenAI", at("eastus.api.cognitive.microsoft.com/openai/v1"), GPT, AZURE, GPT),
        ("OpenAI", at("a.services.ai.azure.com/openai/v1"), GPT, FOUNDRY, GPT),
        ("OpenAI", at("a.services.ai.azure.com/models"), "Phi-4", FOUNDRY, "phi-4"),
        ("OpenAI", at("a.services.ai.azure.com/models"), "grok-3", FOUNDRY, "grok-3"),
        ("BedrockOpenAI", AWS, "openai.gpt-5.4", BEDROCK, "openai.gpt-5.4"),
        ("OpenAI", at(f"{MANTLE}/v1"), "openai.gpt-oss-120b", BEDROCK, OSS),
        ("OpenAI", at(f"{MANTLE}/v1"), "qwen.qwen3-32b", BEDROCK, "qwen.qwen3-32b-v1:0"),
        ("OpenAI", at("bedrock-runtime.us-east-1.amazonaws.com/openai/v1"), OSS, BEDROCK, OSS),
        ("OpenAI", at("vpce-1.bedrock-runtime.us-east-1.vpce.amazonaws.com/openai/v1"), OSS, BEDROCK, OSS),
        ("OpenAI", at(f"aiplatform.googleapis.com/{OPENAPI}"), f"google/{GEMINI}", VERTEX, GEMINI),
        ("OpenAI", at(f"aiplatform.eu.rep.googleapis.com/{OPENAPI}"), f"google/{GEMINI}", VERTEX, GEMINI),
        (
            "OpenAI",
            at(f"us-east5-aiplatform.googleapis.com/{OPENAPI}"),
            f"meta/{LLAMA}",
            VERTEX,
            f"meta/{LLAMA}",
        ),
    ],
)
def test_openais_clients(server, tracing, monkeypatch, name, options, model, provider, listed):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    answer(server, model)
    with tracing(OpenAIInstrumentor) as telemetry:
        client = client_class(openai, name)(**options, http_client=on_loopback(server, CHAT.httpx))
        client.chat.completions.create(model="deployed" if "azure" in provider else model, messages=QUESTION)
    assert_billed(telemetry.spans, provider, listed)
