import asyncio
import operator
from typing import Annotated, TypedDict

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from opentelemetry_prism.instrumentation.langchain import LangChainInstrumentor
from opentelemetry_prism.instrumentation.langgraph import LangGraphInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.integrations.subjects.langchain_agent import chat_openai, pausing, search
from tests.support.model_server import Reply

USAGE = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
INPUT = {"notes": [f"{CANARY} prompt"], "drafts": 0}


class State(TypedDict):
    notes: Annotated[list, operator.add]
    drafts: int


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(f"{CANARY} document", id="d1", metadata={"source": CANARY})]


class ChatLocal(BaseChatModel):
    """A provider whose client is not traced."""

    model: str = "local-1"

    @property
    def _llm_type(self):
        return "local"

    def _generate(self, messages, stop=None, run_manager=None):
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage(f"{CANARY} ok", usage_metadata=USAGE))]
        )

    def _stream(self, messages, stop=None, run_manager=None, **options):
        yield ChatGenerationChunk(message=AIMessageChunk(CANARY))
        yield ChatGenerationChunk(message=AIMessageChunk(" ok", usage_metadata=USAGE))


def noting(runnable):
    return RunnableLambda(lambda state: state["notes"][0]) | runnable | (lambda text: {"notes": [text]})


def one_node(node, state=State, **options):
    return StateGraph(state).add_node("only", node).add_edge(START, "only").compile(**options)


def run_tool(chosen, arguments):
    asked = AIMessage("", tool_calls=[{"id": "c1", "name": chosen.name, "args": arguments}])
    return one_node(ToolNode([chosen], handle_tool_errors=True), MessagesState).ainvoke({"messages": [asked]})


class SUBJECT(Subject):
    instrumentors = (OpenAIInstrumentor, LangChainInstrumentor, LangGraphInstrumentor)
    tree = """
        invoke_workflow writer
          prism.workflow.node draft
            chat gpt-test
          prism.workflow.node count
          prism.workflow.node draft
            chat gpt-test
          prism.workflow.node count
          prism.workflow.node search
            rag_request
          prism.workflow.node check
            invoke_workflow checker
              prism.workflow.node judge
                chat local-1
    """

    def __init__(self, server, folder):
        super().__init__(server, folder)
        inner = StateGraph(State).add_node("judge", noting(ChatLocal() | self.judged))
        inner.add_edge(START, "judge")
        graph = StateGraph(State)
        graph.add_node("draft", noting(chat_openai() | (lambda reply: reply.content)))
        graph.add_node("count", self.count)
        graph.add_node("search", noting(Shelf() | (lambda found: found[0].page_content)))
        graph.add_node(
            "check", inner.compile(name="checker") | (lambda state: {"notes": state["notes"][-1:]})
        )
        graph.add_edge(START, "draft").add_edge("draft", "count").add_edge("check", END)
        graph.add_conditional_edges(
            "count",
            lambda state: "draft" if state["drafts"] < 2 else ["search", "check"],
            ["draft", "search", "check"],
        )
        self.graph = graph.compile(name="writer")

    def count(self, state):
        return {"drafts": state["drafts"] + 1}

    def judged(self, reply):
        self.report(USAGE["input_tokens"], USAGE["output_tokens"])
        return reply.content

    def run_sync(self):
        return self.graph.invoke(INPUT)

    async def run_async(self):
        return await self.graph.ainvoke(INPUT)

    def run_stream(self):
        return sorted(chunk.content for chunk, _ in self.graph.stream(INPUT, stream_mode="messages"))

    async def time_out(self):
        @tool
        async def slow(query: str):
            """Never answers."""
            await asyncio.wait_for(asyncio.Event().wait(), 0.01)

        await run_tool(slow, {"query": CANARY})

    async def reject(self):
        await run_tool(search, {"wrong": CANARY})

    def pause(self):
        graph = one_node(lambda state: pausing(CANARY), checkpointer=InMemorySaver())
        graph.invoke(INPUT, {"configurable": {"thread_id": "t"}})

    def fall_back(self):
        self.server.script(Reply(status=400, error=f"{CANARY} error"))
        one_node(noting(chat_openai().with_fallbacks([ChatLocal()]) | self.judged)).invoke(INPUT)

    async def leave(self):
        async for _ in self.graph.astream(INPUT, stream_mode="messages"):
            break
