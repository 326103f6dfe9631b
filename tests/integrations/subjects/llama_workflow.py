import asyncio

import openai
from llama_index.core.llms import ChatMessage, CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.workflow import (
    Context,
    Event,
    HumanResponseEvent,
    InputRequiredEvent,
    StartEvent,
    StopEvent,
    Workflow,
    step,
)

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.features import exists
from opentelemetry_prism.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.integrations.subjects.llama_rag import QUESTION, openai_llm
from tests.support.model_server import Reply

# Before llama-index-workflows 2.9 a step waits in place. Names came with 2.14.
LEAVES_A_WAITING_STEP = exists("workflows.runtime.types.results:WaitingForEvent")
PAUSED_STATUS = "suspended" if LEAVES_A_WAITING_STEP else "cancelled"
HAS_WORKFLOW_NAMES = hasattr(Workflow, "workflow_name")
USAGE = {"prompt_tokens": 7, "completion_tokens": 3}


class LocalLLM(CustomLLM):
    """A provider whose client is not traced."""

    model: str = "local-1"
    answer: str = f"{CANARY} ok"

    @property
    def metadata(self):
        return LLMMetadata()

    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **options):
        return CompletionResponse(text=self.answer, additional_kwargs=USAGE)

    @llm_completion_callback()
    def stream_complete(self, prompt, formatted=False, **options):
        yield CompletionResponse(text=self.answer[:1], delta=self.answer[:1])
        yield CompletionResponse(text=self.answer, delta=self.answer[1:], raw={"usage": USAGE})


class Drafted(Event):
    text: str


class Checker(Workflow):
    @step
    def judge(self, event: StartEvent) -> StopEvent:
        return StopEvent(LocalLLM().chat([ChatMessage(event.text)]).message.content)


class Writer(Workflow):
    @step
    async def draft(self, context: Context, event: StartEvent) -> Drafted:
        drafted = Drafted(text=(await openai_llm().acomplete(event.topic)).text)
        context.write_event_to_stream(drafted)
        return drafted

    @step
    async def check(self, event: Drafted) -> StopEvent:
        return StopEvent(await Checker().run(text=event.text))


@prism.tool
async def ask(context):
    await context.wait_for_event(HumanResponseEvent, waiter_event=InputRequiredEvent(prefix=CANARY))


async def pausing(context):
    with prism.agent("inner"):
        await ask(context)


async def until_paused(handler):
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            await handler.cancel_run()
    await asyncio.gather(handler, return_exceptions=True)


class Asker(Workflow):
    @step
    async def confirm(self, context: Context, event: StartEvent) -> StopEvent:
        return StopEvent(await pausing(context))


class Persistent(Workflow):
    """The library has no fallback models, so a step does it."""

    @step
    async def answer(self, event: StartEvent) -> StopEvent:
        try:
            return StopEvent((await openai_llm().acomplete(QUESTION)).text)
        except openai.BadRequestError:
            return StopEvent(LocalLLM().complete(QUESTION).text)


class SUBJECT(Subject):
    instrumentors = (OpenAIInstrumentor, LlamaIndexInstrumentor)
    paused_status = PAUSED_STATUS
    tree = """
        invoke_workflow Writer
          prism.workflow.node draft
            chat gpt-4o-mini
          prism.workflow.node check
            invoke_workflow Checker
              prism.workflow.node judge
                chat local-1
    """

    async def finish(self, handler):
        result = await handler
        self.report(*USAGE.values())
        return result

    async def run_async(self):
        return await self.finish(Writer().run(topic=QUESTION))

    async def run_stream(self):
        handler = Writer().run(topic=QUESTION)
        return [type(event).__name__ async for event in handler.stream_events()], await self.finish(handler)

    async def pause(self):
        await until_paused(Asker().run())

    async def fall_back(self):
        self.server.script(Reply(status=400, error=f"{CANARY} error"))
        await self.finish(Persistent().run())

    async def leave(self):
        async for _ in Writer().run(topic=QUESTION).stream_events():
            break
