"""A chain outside any run is one workflow over its calls."""

import asyncio
import gc
import importlib
import inspect
import pickle

import pytest

pytest.importorskip("langchain")

from langchain_core.agents import AgentAction, AgentFinish
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import (
    RunnableBranch,
    RunnableGenerator,
    RunnableLambda,
    RunnableParallel,
    RunnablePassthrough,
    RunnableWithMessageHistory,
)

import opentelemetry_prism as prism
from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.langchain import LangChainInstrumentor
from opentelemetry_prism.instrumentation.langgraph import LangGraphInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from opentelemetry_prism.tracing import content
from tests.integrations.subject import CANARY, tree_of
from tests.integrations.subjects.langchain_agent import chat_openai, search
from tests.integrations.subjects.langgraph_graph import ChatLocal, noting, one_node
from tests.support.model_server import Reply
from tests.support.processes import run_app

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")

INPUT, CONFIG = {"q": CANARY}, {"configurable": {"session_id": "s"}}
PROMPT, MODEL = ChatPromptTemplate([("user", "{q}")]), ChatLocal()
ASK = PROMPT | MODEL | StrOutputParser()
CHAT = "  chat local-1\n"


async def collect(stream):
    return [item async for item in stream]


async def once(item):
    yield item


WAYS = {
    "invoke": lambda chain: chain.invoke(INPUT, CONFIG),
    "ainvoke": lambda chain: asyncio.run(chain.ainvoke(input=INPUT, config=CONFIG)),
    "stream": lambda chain: list(chain.stream(INPUT, CONFIG)),
    "astream": lambda chain: asyncio.run(collect(chain.astream(INPUT, CONFIG))),
    "events": lambda chain: asyncio.run(collect(chain.astream_events(INPUT, CONFIG, version="v2"))),
    "batch": lambda chain: chain.batch([INPUT] * 2, [CONFIG] * 2),
    "abatch": lambda chain: asyncio.run(chain.abatch(inputs=[INPUT] * 2, config=CONFIG)),
    "batch_as_completed": lambda chain: list(chain.batch_as_completed([INPUT] * 2, CONFIG)),
    "abatch_as_completed": lambda chain: asyncio.run(collect(chain.abatch_as_completed([INPUT] * 2, CONFIG))),
}


def legacy(module):
    package = "langchain" if importlib.util.find_spec("langchain.chains") else "langchain_classic"
    return importlib.import_module(f"{package}.{module}")


def twice(given):
    return ASK.invoke(given) + ASK.invoke(given)


def each(inputs):
    yield from map(twice, inputs)


async def each_async(inputs):
    async for given in inputs:
        yield twice(given)


def with_history():
    return RunnableWithMessageHistory(
        ASK, lambda _: InMemoryChatMessageHistory(), input_messages_key="q", history_messages_key="earlier"
    )


def executor(**limits):
    def plan(state):
        ASK.invoke(state)
        return (
            AgentFinish({"output": ""}, "") if state["intermediate_steps"] else AgentAction("search", "q", "")
        )

    return legacy("agents").AgentExecutor(agent=RunnableLambda(plan), tools=[search], **limits)


# By the workflow's name: how to make the chain, and the spans of one input.
CHAINS = {
    "RunnableSequence": (lambda: ASK | (lambda text: {"q": text}) | ASK, CHAT * 2),
    "RunnableParallel": (lambda: RunnableParallel({CANARY: ASK, "other": ASK}), CHAT * 2),
    "twice": (lambda: RunnableLambda(twice), CHAT * 2),
    "each": (lambda: RunnableGenerator(each, each_async, name="each"), CHAT * 2),
    "RunnableBranch": (lambda: RunnableBranch((lambda given: ASK.invoke(given), ASK), ASK), CHAT * 2),
    "RunnableAssign": (lambda: RunnablePassthrough.assign(one=ASK, two=ASK), CHAT * 2),
    "RunnableWithFallbacks": (lambda: (ASK | int).with_fallbacks([ASK]), CHAT * 2),
    "retried": (lambda: ASK.with_config(run_name="retried").with_retry(), CHAT),
    "RunnableWithMessageHistory": (with_history, CHAT),
    "LLMChain": (lambda: legacy("chains").LLMChain(llm=MODEL, prompt=PROMPT), CHAT),
    "AgentExecutor": (executor, CHAT * 2 + "  execute_tool search\n"),
}


@pytest.fixture
def telemetry(tracing):
    with tracing(LangChainInstrumentor, LangGraphInstrumentor, OpenAIInstrumentor) as telemetry:
        yield telemetry
        assert not telemetry.watch.open
    assert not any(CANARY in span.to_json() for span in telemetry.spans)


def endings(telemetry):
    runs = [span.attributes for span in telemetry.spans if span.name.startswith("invoke_workflow")]
    return [(run[c.RUN_STATUS], run.get(c.ERROR_TYPE)) for run in runs]


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_one_workflow_however_it_is_called(telemetry, name):
    make, below = CHAINS[name]
    for way, call in WAYS.items():
        seen = len(telemetry.spans)
        call(make())
        children = sorted(below.splitlines(keepends=True) * (2 if "batch" in way else 1))
        assert tree_of(telemetry.spans[seen:]) == f"invoke_workflow {name}\n{''.join(children)}", way
    assert endings(telemetry) == [(c.SUCCEEDED, None)] * len(WAYS)


def test_so_is_a_transform_or_a_map(telemetry):
    list(ASK.transform(iter([INPUT])))
    asyncio.run(collect(ASK.atransform(once(INPUT))))
    ASK.map().invoke([INPUT] * 2)
    generator = CHAINS["each"][0]()
    list(generator.transform(iter([INPUT])))
    asyncio.run(collect(generator.atransform(once(INPUT))))
    expected = f"invoke_workflow RunnableEach\n{CHAT * 2}" + f"invoke_workflow RunnableSequence\n{CHAT}" * 2
    expected += f"invoke_workflow each\n{CHAT * 2}" * 2
    assert tree_of(telemetry.spans) == expected


def test_a_models_own_wrappers_are_one_run_with_each_attempt(server, telemetry):
    server.script(Reply(status=400), Reply(), Reply(status=400), Reply(), Reply('{"q": 1}'))
    chat_openai().with_retry(wait_exponential_jitter=False).invoke("Hello")
    chat_openai().with_fallbacks([chat_openai("gpt-spare")]).invoke("Hello")
    assert chat_openai().with_structured_output(None, method="json_mode").invoke("Hello") == {"q": 1}
    assert tree_of(telemetry.spans) == (
        "invoke_workflow RunnableRetry\n  chat gpt-test\n  chat gpt-test\n"
        "invoke_workflow RunnableSequence\n  chat gpt-test\n"
        "invoke_workflow RunnableWithFallbacks\n  chat gpt-spare\n  chat gpt-test\n"
    )
    assert endings(telemetry) == [(c.SUCCEEDED, None)] * 3


def test_a_lone_prompt_parser_or_model_is_no_workflow(telemetry):
    for call in WAYS.values():
        call(PROMPT)
        call(PROMPT.with_config(run_name="named"))
        call(RunnablePassthrough())
    StrOutputParser().batch(["a", "b"])
    MODEL.bind(stop=["x"]).batch(["Hello"])
    assert ASK.batch([]) == []
    assert tree_of(telemetry.spans) == "chat local-1\n"


def test_a_chain_inside_a_run_adds_no_span(telemetry):
    with prism.agent("outer"):
        for way in ("invoke", "astream", "batch"):
            WAYS[way](ASK)
    graph = one_node(noting((lambda text: {"q": text}) | ASK))
    graph.invoke({"notes": ["a"]})
    asyncio.run(graph.ainvoke({"notes": ["a"]}))
    names = [span.name for span in telemetry.spans if span.name.startswith("invoke")]
    assert names == ["invoke_agent outer", *[f"invoke_workflow {graph.name}"] * 2]


def test_a_model_that_is_made_of_a_chain_counts_its_tokens_once(telemetry):
    class Wrapper(ChatLocal):
        def _generate(self, messages, stop=None, run_manager=None):
            return ChatResult(generations=[ChatGeneration(message=(PROMPT | MODEL).invoke(INPUT))])

    Wrapper().invoke("Hello")
    assert tree_of(telemetry.spans) == "chat local-1\n"


def test_a_name_that_is_a_sentence_is_not_used(telemetry):
    ASK.invoke(INPUT, {"run_name": f"Answer {CANARY}"})
    assert telemetry.spans[-1].name == "invoke_workflow RunnableSequence"


def test_a_chain_fails_with_its_error_and_a_batch_if_nothing_is_left(telemetry):
    for way in ("invoke", "astream", "batch"):
        with pytest.raises(ValueError, match=CANARY):
            WAYS[way](ASK | int)
    RunnableLambda(int).batch(["a", "b"], return_exceptions=True)
    RunnableLambda(int).batch(["a", "1"], return_exceptions=True)
    assert endings(telemetry) == [*[(c.FAILED, "ValueError")] * 4, (c.SUCCEEDED, None)]


def test_streams_side_by_side_are_runs_of_their_own_and_one_that_is_left_is_cancelled(telemetry):
    async def leave():
        async for _ in ASK.astream(INPUT):
            break

    first, second = ASK.stream(INPUT), ASK.stream(INPUT)
    assert next(first) == next(second) == CANARY
    MODEL.invoke("Hello")
    list(first)
    second.close()
    asyncio.run(leave())
    gc.collect()
    assert tree_of(telemetry.spans) == "chat local-1\n" + f"invoke_workflow RunnableSequence\n{CHAT}" * 3
    assert endings(telemetry) == [(c.SUCCEEDED, None), (c.CANCELLED, None), (c.CANCELLED, None)]


def test_an_executor_that_reaches_a_limit_is_exhausted(telemetry):
    for way in ("invoke", "astream"):
        WAYS[way](executor(max_iterations=1))
    executor(max_execution_time=0).invoke(INPUT)
    assert [status for status, _ in endings(telemetry)] == [c.EXHAUSTED] * 3


def test_a_chain_keeps_its_nature(telemetry):
    assert inspect.iscoroutinefunction(ASK.ainvoke)
    assert inspect.isasyncgenfunction(ASK.astream)
    assert pickle.loads(pickle.dumps(ASK.invoke))(INPUT) == f"{CANARY} ok"


def test_its_input_and_output_are_content(telemetry):
    seen = {}

    def consumer(scope, kind, value):
        seen[kind.name] = value

    content.subscribe(consumer)
    try:
        (PROMPT | MODEL).invoke(INPUT)
    finally:
        content.unsubscribe(consumer)
    assert (seen["INPUT"], seen["OUTPUT"]) == (INPUT, f"{CANARY} ok")


@pytest.mark.parametrize("first", ["runnables.retry", "language_models.chat_models"])
def test_any_module_may_be_imported_first(receiver, first):
    source = f"""
        import langchain_core.{first}
        from langchain_core.runnables import RunnableLambda
        RunnableLambda(abs).with_retry().invoke(1)
        kept = RunnableLambda(str).stream(1)
        next(kept)
    """
    result = run_app(source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url, LANGSMITH_TRACING="false")
    assert [span.name for span in receiver.spans] == ["invoke_workflow abs", "invoke_workflow str"]
    assert "opentelemetry-prism:" not in result.stderr
