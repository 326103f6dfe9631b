"""What LlamaIndex's integration promises beyond the contract suite."""

import asyncio
import inspect
import json

import pytest

pytest.importorskip("llama_index.llms.openai")
pytest.importorskip("llama_index.embeddings.openai")

from llama_index.core import Document, MockEmbedding, StorageContext, SummaryIndex, VectorStoreIndex
from llama_index.core.agent.workflow import AgentWorkflow, ReActAgent
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.llms import ChatMessage, CompletionResponse, ImageBlock
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.postprocessor import LLMRerank, SimilarityPostprocessor
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.retrievers import QueryFusionRetriever
from llama_index.core.schema import TextNode
from llama_index.core.storage.docstore import SimpleDocumentStore
from llama_index.core.workflow import (
    Context,
    HumanResponseEvent,
    InputRequiredEvent,
    StartEvent,
    StopEvent,
    Workflow,
    step,
)
from llama_index.core.workflow.errors import (
    WorkflowCancelledByUser,
    WorkflowRuntimeError,
    WorkflowTimeoutError,
)
from opentelemetry import trace

import opentelemetry_prism as prism
from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.chromadb import ChromaInstrumentor
from opentelemetry_prism.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.tracing import content
from tests.integrations.subject import sorted_tree, tree_of
from tests.integrations.subjects.llama_agent import researcher
from tests.integrations.subjects.llama_rag import openai_llm
from tests.integrations.subjects.llama_workflow import HAS_WORKFLOW_NAMES, LEAVES_A_WAITING_STEP, LocalLLM
from tests.support.model_server import Reply, ToolCall

EMBEDDER = MockEmbedding(4, model_name="/home/someone/models/tiny")
SPLITTER = TokenTextSplitter(chunk_size=8, chunk_overlap=0, tokenizer=str.split)
SEARCH = ToolCall("search", {"query": "cats"}, "call-1")


@pytest.fixture
def telemetry(tracing):
    with tracing(OpenAIInstrumentor, ChromaInstrumentor, LlamaIndexInstrumentor) as recorded:
        yield recorded
    assert not recorded.watch.open


def nodes(**fields):
    return [TextNode(id_=word, text=f"{word} are animals", **fields) for word in ("cats", "dogs", "owls")]


def facts(telemetry, name):
    (span,) = (span for span in telemetry.spans if span.name == name)
    return span.attributes


def run(flow, *arguments, **options):
    async def main():
        return await flow.run(*arguments, **options)

    return asyncio.run(main())


def assert_tree(telemetry, tree):
    assert tree_of(telemetry.spans) == sorted_tree(tree)


@pytest.mark.parametrize("mode", ["reciprocal_rerank", "relative_score", "simple"])
@pytest.mark.parametrize("is_async", [False, True])
def test_hybrid_search_is_one_request_with_each_stage_below_it(tracing, mode, is_async):
    bm25 = pytest.importorskip("llama_index.retrievers.bm25").BM25Retriever
    members = [
        VectorStoreIndex(nodes(), embed_model=EMBEDDER).as_retriever(similarity_top_k=3),
        bm25.from_defaults(nodes=nodes(), similarity_top_k=1),
    ]
    engine = RetrieverQueryEngine.from_args(
        QueryFusionRetriever(members, LocalLLM(), mode=mode, similarity_top_k=2, num_queries=1),
        LocalLLM(),
        node_postprocessors=[
            SimilarityPostprocessor(),
            LLMRerank(LocalLLM(model="judge", answer="Doc: 1, Relevance: 9"), top_n=1),
        ],
    )
    with tracing(LlamaIndexInstrumentor) as telemetry:
        response = asyncio.run(engine.aquery("cats")) if is_async else engine.query("cats")
    assert_tree(
        telemetry,
        """
        rag_request
          embedding.query
          retrieval.vector_search
          retrieval.lexical
          retrieval.fusion
          retrieval.rerank
            chat judge
          prompt.assembly
          chat local-1
        """,
    )
    counts = {
        "rag_request": {"top_k": 2, "result_count": 1},
        "embedding.query": {"embedder_id": "tiny"},
        "retrieval.vector_search": {"top_k": 3, "result_count": 3},
        "retrieval.lexical": {"top_k": 1, "result_count": 1},
        "retrieval.fusion": {"fused_candidates": 3},
        "retrieval.rerank": {"top_k": 1, "chunk_count": 2, "result_count": 1},
        "prompt.assembly": {"chunk_count": 1},
    }
    for name, expected in counts.items():
        found = facts(telemetry, name)
        assert {key[4:]: found[key] for key in found if key.startswith("rag.")} == expected
    spans = {span.name: span for span in telemetry.spans}
    (event,) = spans["rag_request"].events
    assert list(event.attributes.values()) == [response.source_nodes[0].node_id, 9.0]
    assert spans["prompt.assembly"].end_time <= spans["chat local-1"].start_time


def test_an_answer_streamed_later_is_still_below_its_request(tracing):
    async def main():
        response = await index.as_query_engine(LocalLLM(), streaming=True).aquery("cats")
        return [(text, trace.get_current_span().is_recording()) async for text in response.response_gen]

    index = SummaryIndex(nodes())
    plain = asyncio.run(main())
    with tracing(LlamaIndexInstrumentor) as telemetry:
        assert asyncio.run(main()) == plain
    assert_tree(telemetry, "rag_request\n  prompt.assembly\n  chat local-1")


def test_building_and_inserting_are_each_one_index_span_with_their_chunks(telemetry):
    index = VectorStoreIndex.from_documents(
        [Document(text="word " * 10)], embed_model=EMBEDDER, transformations=[SPLITTER]
    )
    built = len(index.docstore.docs)
    index.insert(Document(text="short"))
    asyncio.run(index.ainsert_nodes(nodes()))
    assert built > 1
    assert_tree(telemetry, "rag_index\n  embedding.index\n" * 3)
    assert [span.attributes["rag.chunk_count"] for span in telemetry.spans] == [built, built, 1, 1, 3, 3]


def test_indexing_that_embeds_nothing_has_no_embedding_span(telemetry):
    VectorStoreIndex([], embed_model=EMBEDDER)
    VectorStoreIndex(nodes(embedding=[1.0] * 4), embed_model=EMBEDDER)
    SummaryIndex(nodes())
    assert_tree(telemetry, "rag_index\nrag_index")


def test_a_pipeline_embeds_an_unchanged_document_once(telemetry):
    pipeline = IngestionPipeline(transformations=[SPLITTER, EMBEDDER], docstore=SimpleDocumentStore())
    pipeline.docstore_strategy = "duplicates_only"
    pipeline.run(documents=[Document(id_="d", text="short")])
    asyncio.run(pipeline.arun(documents=[Document(id_="d", text="short")]))
    assert_tree(telemetry, "rag_index\n  embedding.index\nrag_index")
    assert [span.attributes["rag.chunk_count"] for span in telemetry.spans] == [1, 1, 0]


def test_chroma_adds_its_facts_and_no_second_span(telemetry):
    store = pytest.importorskip("llama_index.vector_stores.chroma").ChromaVectorStore
    from tests.integrations.subjects.chroma import new_collection

    storage = StorageContext.from_defaults(vector_store=store(new_collection()))
    VectorStoreIndex(nodes(), storage_context=storage, embed_model=EMBEDDER).as_retriever().retrieve("cats")
    assert_tree(
        telemetry, "rag_index\n  embedding.index\nrag_request\n  embedding.query\n  retrieval.vector_search"
    )
    index, search = facts(telemetry, "rag_index"), facts(telemetry, "retrieval.vector_search")
    assert (index["db.system.name"], index["rag.chunk_count"]) == ("chroma", 3)
    assert (search["db.system.name"], search["rag.result_count"]) == ("chroma", 2)


def test_the_apps_own_rag_spans_are_not_doubled(telemetry):
    with prism.rag.index("manual"):
        index = VectorStoreIndex(nodes(), embed_model=EMBEDDER)
    with prism.rag.request():
        index.as_retriever().retrieve("cats")
    assert_tree(
        telemetry, "rag_index\n  embedding.index\nrag_request\n  embedding.query\n  retrieval.vector_search"
    )


@pytest.mark.parametrize(
    "method",
    [prefix + name for name in ("chat", "complete") for prefix in ("", "a", "stream_", "astream_")],
)
@pytest.mark.parametrize("provider", ["local", "openai without our hook", "openai"])
def test_every_way_to_call_a_model_counts_once(server, tracing, method, provider):
    async def main():
        result = getattr(llm, method)([ChatMessage("hi")] if "chat" in method else "hi")
        result = await result if inspect.iscoroutine(result) else result
        if "stream" in method:
            assert [item async for item in result] if inspect.isasyncgen(result) else list(result)

    llm = LocalLLM() if provider == "local" else openai_llm()
    with tracing(LlamaIndexInstrumentor, *[OpenAIInstrumentor][: provider == "openai"]) as telemetry:
        asyncio.run(main())
    (span,) = telemetry.spans
    assert span.name == f"chat {llm.model}"
    assert span.attributes.get("gen_ai.provider.name") == (None if provider == "local" else "openai")
    usage = span.attributes["gen_ai.usage.input_tokens"], span.attributes["gen_ai.usage.output_tokens"]
    assert usage == ((7, 3) if provider == "local" else (30, 12))


def test_a_model_class_defined_later_is_traced_and_its_stream_can_be_left(telemetry):
    class Later(LocalLLM):
        def stream_complete(self, prompt, **options):
            try:
                yield from ["one", "two"]
            finally:
                closed.append(True)

    closed, stream = [], Later().stream_complete("hi")
    assert next(stream) == "one"
    stream.close()
    assert closed
    assert [(span.name, span.status.is_ok) for span in telemetry.spans] == [("chat local-1", True)]


def app_span(text):
    with trace.get_tracer("app").start_as_current_span("app"):
        return text


@pytest.mark.parametrize("is_async", [False, True])
def test_a_span_opened_in_a_tool_is_its_child(server, telemetry, is_async):
    def search(query: str):
        return app_span(query)

    async def search_async(query: str):
        return app_span(query)

    tool = search_async if is_async else search
    server.script(Reply("", [ToolCall(tool.__name__, {"query": "cats"}, "call-1")]), Reply("done"))
    run(AgentWorkflow([researcher(tool)]), "hi")
    assert_tree(
        telemetry,
        f"""
        invoke_agent researcher
          chat gpt-4o-mini
          execute_tool {tool.__name__}
            app
          chat gpt-4o-mini
        """,
    )
    assert facts(telemetry, f"execute_tool {tool.__name__}")["gen_ai.tool.call.id"] == "call-1"


def test_a_failing_tool_is_an_error_though_the_agent_goes_on(server, telemetry):
    def search(query: str):
        raise KeyError(query)

    server.script(
        Reply('Thought: look\nAction: search\nAction Input: {"query": "cats"}'),
        Reply("Thought: enough\nAnswer: none"),
    )
    assert str(run(ReActAgent(name="reader", tools=[search], llm=openai_llm()), "hi")) == "none"
    assert facts(telemetry, "execute_tool search")["error.type"] == "KeyError"
    assert "error.type" not in facts(telemetry, "invoke_agent reader")


def test_an_agent_out_of_iterations_is_exhausted(server, telemetry):
    server.script(Reply("", [SEARCH]))
    with pytest.raises(WorkflowRuntimeError):
        run(researcher(), "hi", max_iterations=1)
    assert "exhausted" in facts(telemetry, "invoke_agent researcher").values()


class Approval(Workflow):
    @step
    async def ask(self, context: Context, event: StartEvent) -> StopEvent:
        answer = await context.wait_for_event(HumanResponseEvent, InputRequiredEvent(), waiter_id="approval")
        return StopEvent(app_span(answer.response))


@pytest.mark.parametrize("answers", [True, False])
def test_a_step_that_waits_is_suspended_until_it_is_answered_or_cancelled(telemetry, answers):
    async def main():
        handler = Approval().run()
        await anext(handler.stream_events())
        if answers:
            handler.ctx.send_event(HumanResponseEvent(response="yes"))
            assert await handler == "yes"
        else:
            await handler.cancel_run()
            with pytest.raises(WorkflowCancelledByUser):
                await handler

    asyncio.run(main())
    asks = [span.attributes["prism.node.status"] for span in telemetry.spans if span.name.endswith("ask")]
    if LEAVES_A_WAITING_STEP:
        assert asks == (["suspended", "finished"] if answers else ["suspended"])
    else:
        assert asks == ["finished" if answers else "cancelled"]
    steps = "\n  prism.workflow.node ask" * len(asks) + "\n    app" * answers
    assert_tree(telemetry, f"invoke_workflow Approval{steps}")
    assert ("succeeded" if answers else "cancelled") in facts(telemetry, "invoke_workflow Approval").values()


class Echo(Workflow):
    @step
    async def echo(self, event: StartEvent) -> StopEvent:
        return StopEvent(event.word)


def test_a_workflow_is_named_as_the_app_names_it(telemetry):
    run(Echo(workflow_name="mine") if HAS_WORKFLOW_NAMES else Echo(), word="hello")
    name = "mine" if HAS_WORKFLOW_NAMES else "Echo"
    assert_tree(telemetry, f"invoke_workflow {name}\n  prism.workflow.node echo")


def test_a_run_is_not_current_in_its_caller(telemetry):
    async def main():
        first, second = Echo().run(word="one"), Echo().run(start_event=StartEvent(word="two"))
        return app_span(await first), await second

    assert asyncio.run(main()) == ("one", "two")
    assert_tree(telemetry, "app\n" + "invoke_workflow Echo\n  prism.workflow.node echo\n" * 2)


def test_a_free_function_is_a_step_and_a_run_out_of_time_fails(telemetry):
    class Slow(Workflow):
        pass

    @step(workflow=Slow)
    async def hang(event: StartEvent) -> StopEvent:
        await asyncio.Event().wait()

    with pytest.raises(WorkflowTimeoutError):
        run(Slow(timeout=2))
    assert_tree(telemetry, "invoke_workflow Slow\n  prism.workflow.node hang")
    assert facts(telemetry, "invoke_workflow Slow")["error.type"].endswith("WorkflowTimeoutError")
    assert facts(telemetry, "prism.workflow.node hang")["prism.node.status"] == "cancelled"


def test_content_goes_to_a_consumer(server, tracing):
    def consume(scope, kind, value):
        if value is not None:
            seen.setdefault(kind.name, []).append(value)

    seen = {}
    server.script(Reply("", [SEARCH]), Reply("done"))
    content.subscribe(consume)
    try:
        with tracing(LlamaIndexInstrumentor):
            run(researcher(), "hi")
            run(Echo(), word="hello")
    finally:
        content.unsubscribe(consume)
    assert (seen["INPUT"], seen["OUTPUT"]) == (["hi", {"word": "hello"}], ["done", "hello"])
    assert [(tool["type"], tool["name"]) for tool in seen["TOOLS"][0]] == [("function", "search")]
    assert "Looks something up." in seen["DESCRIPTION"][0]
    assert (seen["ARGUMENTS"], seen["RESULT"]) == ([{"query": "cats"}], ["CANARY result"])
    assert [message["role"] for message in seen["MESSAGES"][1]] == ["system", "user", "assistant", "tool"]
    assert seen["REPLY"][1] == [{"role": "assistant", "parts": [{"type": "text", "content": "done"}]}]


def test_media_and_stop_sequences_are_content(server, tracing):
    def consume(scope, kind, value):
        seen[kind.name] = value

    seen, address = {}, "https://example.com/a"
    blocks = [ImageBlock(image=b"\xff\xff\xff", image_mimetype="image/png"), ImageBlock(url=address)]
    content.subscribe(consume)
    try:
        with tracing(LlamaIndexInstrumentor):
            openai_llm().chat([ChatMessage(blocks=blocks)], stop="END")
    finally:
        content.unsubscribe(consume)
    assert seen["STOP"] == ["END"]
    assert seen["MESSAGES"][0]["parts"] == [
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "////"},
        {"type": "uri", "modality": "image", "uri": address},
    ]


def test_an_untraced_client_gives_the_details_of_its_usage(server, tracing):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 3100}
    usage |= {
        "prompt_tokens_details": {"cached_tokens": 50, "audio_tokens": 900},
        "completion_tokens_details": {"reasoning_tokens": 2000},
    }
    choice = {"index": 0, "message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}
    body = {"id": "r1", "model": "m", "choices": [choice], "usage": usage, "service_tier": "flex"}
    server.script(Reply(body=json.dumps(body).encode()))
    with tracing(LlamaIndexInstrumentor) as telemetry:
        openai_llm().complete("hi")
    (span,) = telemetry.spans
    assert dict(span.attributes).items() >= {
        (c.OUTPUT_TOKENS, 2100),
        (c.CACHE_READ_TOKENS, 50),
        (c.AUDIO_INPUT_TOKENS, 900),
        (c.SERVICE_TIER, "flex"),
    }


@pytest.mark.parametrize(
    ("package", "raw", "operation"),
    [
        (
            "anthropic",
            {"usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 9}},
            "chat",
        ),
        (
            "bedrock_converse",
            {"usage": {"inputTokens": 10, "cacheReadInputTokens": 20, "outputTokens": 9}},
            "chat",
        ),
        (
            "google_genai",
            {
                "usage_metadata": {
                    "prompt_token_count": 30,
                    "cached_content_token_count": 20,
                    "candidates_token_count": 4,
                    "thoughts_token_count": 5,
                }
            },
            "generate_content",
        ),
    ],
)
def test_raw_usage_is_read_in_the_form_of_its_provider(tracing, package, raw, operation):
    class Provider(LocalLLM):
        __module__ = f"llama_index.llms.{package}.base"

        def complete(self, prompt, formatted=False):
            return CompletionResponse(text="Hi", raw=raw)

    with tracing(LlamaIndexInstrumentor) as telemetry:
        Provider(model="gemini-test").complete("hi")
    found = facts(telemetry, f"{operation} gemini-test")
    assert [found[key] for key in (c.INPUT_TOKENS, c.CACHE_READ_TOKENS, c.OUTPUT_TOKENS)] == [30, 20, 9]
