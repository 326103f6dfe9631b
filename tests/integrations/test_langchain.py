"""What is particular to LangChain's models, tools and retrievers."""

import asyncio
from typing import Annotated

import pytest

pytest.importorskip("langchain")

from langchain_anthropic import ChatAnthropic
from langchain_core.caches import InMemoryCache
from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import InjectedToolArg, ToolException, tool
from langchain_core.vectorstores import VectorStore
from opentelemetry import trace

from opentelemetry_prism.instrumentation.anthropic import AnthropicInstrumentor
from opentelemetry_prism.instrumentation.langchain import LangChainInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.tracing import content
from tests.integrations.subject import tree_of
from tests.integrations.subjects.langchain_agent import chat_openai, search
from tests.integrations.subjects.langgraph_graph import ChatLocal, Shelf
from tests.support.model_server import Reply, Usage
from tests.support.processes import run_app

CALL = {"type": "tool_call", "id": "c1", "name": "search", "args": {"query": "q"}}


async def collect(stream):
    return [item async for item in stream]


WAYS = {
    "invoke": lambda chain: chain.invoke({}),
    "ainvoke": lambda chain: asyncio.run(chain.ainvoke({})),
    "stream": lambda chain: "".join(chain.stream({})),
    "astream": lambda chain: "".join(asyncio.run(collect(chain.astream({})))),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("clients", [(), (OpenAIInstrumentor,)], ids=["untraced client", "traced client"])
def test_a_chain_has_one_span_with_the_tokens_whether_or_not_its_client_is_traced(
    server, tracing, way, clients
):
    server.script(Reply("Hi there", usage=Usage(30, 12, cache_read=10, reasoning=4)))
    chain = ChatPromptTemplate([("user", "Hello")]) | chat_openai() | StrOutputParser()
    with tracing(LangChainInstrumentor, *clients) as telemetry:
        assert WAYS[way](chain) == "Hi there"
    assert tree_of(telemetry.spans) == "invoke_workflow RunnableSequence\n  chat gpt-test\n"
    span = telemetry.spans[0]
    assert dict(span.attributes).items() >= {
        ("gen_ai.provider.name", "openai"),
        ("gen_ai.response.model", "gpt-test-v1"),
        ("gen_ai.response.finish_reasons", ("stop",)),
        ("gen_ai.usage.input_tokens", 30),
        ("gen_ai.usage.output_tokens", 12),
        ("prism.cache.hit_rate", 10 / 30),
    }
    assert ("gen_ai.response.time_to_first_chunk" in span.attributes) == ("stream" in way)


def test_each_attempt_of_a_traced_client_is_a_span_with_none_above_it(server, tracing):
    server.script(Reply(status=503, headers={"retry-after-ms": "1"}), Reply())
    with tracing(LangChainInstrumentor, AnthropicInstrumentor) as telemetry:
        ChatAnthropic(model="claude-test", max_tokens=20).invoke("Hello")
    assert [(span.name, span.attributes["prism.attempt"]) for span in telemetry.spans] == [
        ("chat claude-test", 1),
        ("chat claude-test", 2),
    ]


def test_a_model_that_does_not_stream_counts_once_when_streamed(tracing):
    with tracing(LangChainInstrumentor) as telemetry:
        list(ChatLocal(disable_streaming=True).stream("Hello"))
    assert [span.attributes["gen_ai.usage.input_tokens"] for span in telemetry.spans] == [7]


def test_a_cached_reply_is_no_model_call(tracing):
    model = ChatLocal(cache=InMemoryCache())
    with tracing(LangChainInstrumentor) as telemetry:
        assert model.invoke("Hello").content == model.invoke("Hello").content
    assert tree_of(telemetry.spans) == "chat local-1\n"


def test_an_error_that_a_tool_handles_is_a_tool_error(tracing):
    @tool
    def broken(query: str):
        """Fails."""
        raise ToolException(query)

    broken.handle_tool_error = True
    with tracing(LangChainInstrumentor) as telemetry:
        assert broken.invoke(CALL).status == "error"
    (span,) = telemetry.spans
    assert (span.attributes["error.type"], span.attributes["gen_ai.tool.call.id"]) == ("tool_error", "c1")


def test_a_span_opened_in_a_tool_is_its_child(tracing):
    def work(query: str):
        """Works."""
        trace.get_tracer("app").start_span("own work").end()

    async def work_async(query: str):
        """Works."""
        work(query)

    with tracing(LangChainInstrumentor) as telemetry:
        tool("fetch")(work).invoke(CALL)
        for function in (work, work_async):
            asyncio.run(tool("fetch")(function).ainvoke(CALL))
    assert tree_of(telemetry.spans) == "execute_tool fetch\n  own work\n" * 3


def test_a_retriever_is_a_request_with_its_chunks(tracing):
    class Store(VectorStore):
        from_texts = None

        def similarity_search(self, query, k=4):
            return [Document(query, id=name) for name in "abc"[:k]]

    with tracing(LangChainInstrumentor) as telemetry:
        found = Store().as_retriever(search_kwargs={"k": 2}).invoke("two")
    (span,) = telemetry.spans
    assert (span.name, span.attributes["rag.top_k"], span.attributes["rag.result_count"]) == (
        "rag_request",
        2,
        2,
    )
    assert [list(event.attributes.values()) for event in span.events] == [[item.id] for item in found]


def test_a_retriever_inside_another_adds_no_request(tracing):
    class Twice(BaseRetriever):
        def _get_relevant_documents(self, query):
            return Shelf().invoke(query) + Shelf().invoke(query)

    with tracing(LangChainInstrumentor) as telemetry:
        Twice().invoke("q")
    assert [span.attributes["rag.result_count"] for span in telemetry.spans] == [2]


def test_content_reaches_the_channel(tracing):
    @tool
    def lookup(query: str, state: Annotated[dict, InjectedToolArg]):
        """Its state is not the model's to give."""
        return search.func(query)

    seen = {}

    def consumer(scope, kind, value):
        seen[kind.name] = value

    content.subscribe(consumer)
    try:
        with tracing(LangChainInstrumentor):
            list(ChatLocal().stream("Hello"))
            lookup.invoke(CALL | {"args": {"query": "q", "state": {"n": 1}}})
    finally:
        content.unsubscribe(consumer)
    assert seen["MESSAGES"] == [{"role": "user", "parts": [{"type": "text", "content": "Hello"}]}]
    assert seen["REPLY"] == [{"role": "assistant", "parts": [{"type": "text", "content": "CANARY ok"}]}]
    assert (seen["ARGUMENTS"], seen["RESULT"]) == ({"query": "q"}, "CANARY result")


def test_langgraph_is_not_needed_and_langsmith_repeats_no_span(receiver, server):
    source = """
        import sys
        sys.modules["langgraph"] = None
        import langsmith
        from langchain_core.language_models import FakeListChatModel
        from langchain_core.tools import tool
        from langchain_core.tracers.langchain import wait_for_all_tracers

        @tool
        def ask(query: str):
            "Asks."
            return FakeListChatModel(responses=["Yes"]).invoke(query).content

        ask.invoke("q")
        langsmith.traceable(name="own function")(lambda: None)()
        wait_for_all_tracers()
    """
    result = run_app(
        source,
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
        OTEL_PYTHON_DISABLED_INSTRUMENTATIONS="requests,urllib3",
        LANGSMITH_TRACING="true",
        LANGSMITH_TRACING_MODE="otel",
        # Older releases' names for that mode.
        LANGSMITH_OTEL_ENABLED="true",
        LANGSMITH_OTEL_ONLY="true",
        LANGSMITH_ENDPOINT=server.url,
        LANGSMITH_API_KEY="test-key",
    )
    assert sorted(span.name for span in receiver.spans) == ["chat", "execute_tool ask", "own function"]
    assert result.stderr.count("opentelemetry-prism:") == result.stderr.count("are left out") == 1
