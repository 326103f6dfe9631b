from llama_index.core.llms import ChatMessage, CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.workflow import Context, Event, StartEvent, StopEvent, Workflow, step

from opentelemetry_prism.instrumentation.features import exists
from opentelemetry_prism.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.integrations.subjects.llama_rag import QUESTION, openai_llm

# Before llama-index-workflows 2.9 a step waits in place. Names came with 2.14.
LEAVES_A_WAITING_STEP = exists("workflows.runtime.types.results:WaitingForEvent")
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


class SUBJECT(Subject):
    instrumentors = (OpenAIInstrumentor, LlamaIndexInstrumentor)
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

    async def leave(self):
        async for _ in Writer().run(topic=QUESTION).stream_events():
            break
