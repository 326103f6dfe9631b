"""The span of a LangChain chat model whose client is not traced."""

import json

import pytest

pytest.importorskip("langchain")

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.langchain import LangChainInstrumentor
from opentelemetry_prism.tracing import content
from tests.integrations.subjects.langchain_agent import chat_openai, search
from tests.integrations.subjects.langgraph_graph import ChatLocal
from tests.support import official
from tests.support.model_server import Reply, ToolCall, Usage


@pytest.fixture(autouse=True)
def no_spans_from_the_client(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_OPEN_TELEMETRY", "false")


def completion(usage, **fields):
    choice = {"index": 0, "message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}
    return {"id": "r1", "model": "m", "choices": [choice], "usage": usage, **fields}


def counts(prompt, output, total, **details):
    return {"prompt_tokens": prompt, "completion_tokens": output, "total_tokens": total, **details}


def claude(**options):
    return ChatAnthropic(model="claude-test", max_tokens=20, **options)


REPLIES = {
    "reasoning apart from the output": (
        chat_openai,
        completion(counts(1000, 100, 3100, completion_tokens_details={"reasoning_tokens": 2000})),
        {c.OUTPUT_TOKENS: 2100, c.REASONING_TOKENS: 2000},
    ),
    "audio at a tier": (
        chat_openai,
        completion(
            counts(
                1000,
                500,
                1500,
                prompt_tokens_details={"audio_tokens": 900, "cached_tokens": 50},
                completion_tokens_details={"audio_tokens": 400, "reasoning_tokens": 20},
            ),
            service_tier="priority",
        ),
        {
            c.AUDIO_INPUT_TOKENS: 900,
            c.AUDIO_OUTPUT_TOKENS: 400,
            c.CACHE_READ_TOKENS: 50,
            c.OUTPUT_TOKENS: 500,
            c.REASONING_TOKENS: 20,
            c.SERVICE_TIER: "priority",
        },
    ),
    "a search by the Responses API": (
        lambda: chat_openai(use_responses_api=True),
        {
            "id": "r1",
            "object": "response",
            "created_at": 1,
            "model": "m",
            "status": "completed",
            "output": [
                {
                    "type": "web_search_call",
                    "id": "w1",
                    "status": "completed",
                    "action": {"type": "search", "query": "q"},
                }
            ],
            "usage": {
                "input_tokens": 9,
                "output_tokens": 1,
                "total_tokens": 10,
                "input_tokens_details": {"cached_tokens": 4},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        },
        {c.INPUT_TOKENS: 9, c.CACHE_READ_TOKENS: 4, c.WEB_SEARCHES: 1},
    ),
    "a reported charge": (chat_openai, completion(counts(9, 1, 10, cost=0.0245)), {c.COST_AMOUNT: 0.0245}),
    "cache lifetimes and searches": (
        claude,
        {
            "id": "r1",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": [{"type": "text", "text": "Hi"}],
            "stop_reason": "end_turn",
            "usage": {
                "input_tokens": 10,
                "output_tokens": 5,
                "cache_creation_input_tokens": 300,
                "cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200},
                "server_tool_use": {"web_search_requests": 2, "web_fetch_requests": 0},
            },
        },
        {c.INPUT_TOKENS: 310, c.CACHE_WRITE_TOKENS: 300, c.CACHE_WRITE_1H_TOKENS: 200, c.WEB_SEARCHES: 2},
    ),
}


@pytest.mark.parametrize(("model", "body", "expected"), REPLIES.values(), ids=REPLIES)
def test_all_that_changes_the_price_is_recorded(server, tracing, model, body, expected):
    server.script(Reply(body=json.dumps(body).encode()))
    with tracing(LangChainInstrumentor) as telemetry:
        model().invoke("Hello")
    (span,) = telemetry.spans
    assert {key: span.attributes.get(key) for key in expected} == expected


class ChatGemini(ChatLocal):
    """It has only LangChain's own form of usage, as a stream's reply does."""

    model: str = "models/gemini-test"
    usage: dict

    def _get_ls_params(self, **options):
        return super()._get_ls_params(**options) | {"ls_provider": "google_genai"}

    def _generate(self, messages, stop=None):
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Hi", usage_metadata=self.usage))])


@pytest.mark.parametrize(
    ("total", "inputs", "outputs", "expected"),
    [
        (160, {}, {"reasoning": 10}, {c.OUTPUT_TOKENS: 60}),
        (150, {"audio": 0}, {"reasoning": 10}, {c.OUTPUT_TOKENS: 50, c.AUDIO_INPUT_TOKENS: None}),
        (
            150,
            {"flex": 70, "flex_cache_read": 30},
            {"flex": 40, "flex_reasoning": 10},
            {c.SERVICE_TIER: "flex", c.CACHE_READ_TOKENS: 30, c.REASONING_TOKENS: 10},
        ),
        (
            150,
            {"cache_creation": 0, "ephemeral_5m_input_tokens": 5, "ephemeral_1h_input_tokens": 20},
            {"image": 45},
            {c.CACHE_WRITE_TOKENS: 25, c.CACHE_WRITE_1H_TOKENS: 20, c.IMAGE_OUTPUT_TOKENS: 45},
        ),
    ],
)
def test_the_details_of_usage_metadata_are_read(tracing, total, inputs, outputs, expected):
    usage = {"input_tokens": 100, "output_tokens": 50, "total_tokens": total}
    with tracing(LangChainInstrumentor) as telemetry:
        ChatGemini(usage=usage | {"input_token_details": inputs, "output_token_details": outputs}).invoke(
            "Hi"
        )
    (span,) = telemetry.spans
    assert span.name == "generate_content gemini-test"
    assert {key: span.attributes.get(key) for key in expected} == expected


def test_media_stop_sequences_and_tools_are_content(tracing):
    inline = {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "AAAA"}
    linked = {"type": "uri", "modality": "image", "uri": "https://example.com/a"}
    blocks = [
        ({"type": "image", "base64": "AAAA", "mime_type": "image/png"}, inline),
        ({"type": "image", "source_type": "base64", "data": "AAAA", "mime_type": "image/png"}, inline),
        ({"type": "image", "source": {"type": "base64", "data": "AAAA", "media_type": "image/png"}}, inline),
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, inline),
        ({"type": "media", "data": b"\0\0\0", "mime_type": "image/png"}, inline),
        ({"type": "image", "url": linked["uri"]}, linked),
        ({"type": "image_url", "image_url": linked["uri"]}, linked),
        (
            {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}},
            inline | {"modality": "audio", "mime_type": "audio/wav"},
        ),
        (
            {"type": "file", "file": {"file_id": "f1"}},
            {"type": "file", "modality": "document", "file_id": "f1"},
        ),
    ]
    tools = [
        {"type": "function", "function": {"name": "a", "parameters": {}}},
        {"name": "a", "input_schema": {}},
        {"function_declarations": [{"name": "a", "parameters": {}}]},
        {"toolSpec": {"name": "a", "inputSchema": {"json": {}}}},
    ]
    seen = {}

    def consumer(scope, kind, value):
        seen[kind.name] = value

    content.subscribe(consumer)
    try:
        with tracing(LangChainInstrumentor):
            list(
                ChatLocal().stream([HumanMessage([block for block, _ in blocks])], stop=["END"], tools=tools)
            )
            search.invoke("q")
    finally:
        content.unsubscribe(consumer)
    assert seen["MESSAGES"][0]["parts"] == [part for _, part in blocks]
    assert seen["TOOLS"] == [{"type": "function", "name": "a", "parameters": {}}] * 4
    assert (seen["STOP"], seen["DESCRIPTION"]) == (["END"], "Searches.")


def test_spans_have_the_attributes_of_the_official_instrumentation(server):
    options = {"temperature": 0.5, "top_p": 0.9, "frequency_penalty": 0.1, "presence_penalty": 0.2, "seed": 7}
    usage = Usage(30, 12, cache_read=10, cache_write=5, reasoning=4)
    server.respond = lambda request: Reply("Hi there", [ToolCall("search", {"query": "q"}, "c1")], usage)

    def gpt():
        return chat_openai(max_tokens=20, n=2, stop=["END"], **options).bind_tools([search])

    def chain():
        prompt = ChatPromptTemplate([("system", "Be brief."), ("user", "{question}")], name="greeting")
        (prompt | gpt()).invoke({"question": "Hello"}, {"metadata": {"thread_id": "t1"}})

    pairs = official.compare(
        "langchain",
        "opentelemetry.instrumentation.genai.langchain:LangChainInstrumentor",
        [LangChainInstrumentor()],
        [
            chain,
            lambda: list(gpt().stream("Hello")),
            lambda: chat_openai(use_responses_api=True).invoke("Hello"),
            lambda: claude(top_k=3, stop=["END"]).bind_tools([search]).invoke("Hello"),
            lambda: list(claude().bind_tools([search]).stream("Hello")),
        ],
    )
    for theirs, ours in pairs:
        same = [key for key in theirs if key.startswith(("gen_ai.request", "gen_ai.usage")) and key in ours]
        assert {key: ours[key] for key in same} == {key: theirs[key] for key in same}
