from tests.support.crews import answering, asking, has_asked  # isort: skip

import asyncio
from importlib.util import find_spec

import crewai
from crewai import LLM, Agent, Crew, Task
from crewai.flow import Flow, start
from crewai.tools import tool

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.crewai import CrewAIInstrumentor
from opentelemetry_prism.instrumentation.litellm import LiteLLMInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.model_server import Reply

if crewai.__version__.startswith("0."):
    # Every model goes through LiteLLM, which would otherwise try to download its tokenizer.
    from litellm.litellm_core_utils import default_encoding  # noqa: F401


@tool
def search(query: str) -> str:
    """Looks a thing up."""
    return f"{CANARY} result"


class SUBJECT(Subject):
    # From CrewAI 1.0, LiteLLM is an extra.
    instrumentors = (
        OpenAIInstrumentor,
        *[LiteLLMInstrumentor] * bool(find_spec("litellm")),
        CrewAIInstrumentor,
    )
    tree = """
        invoke_workflow research
          invoke_agent {topic} Researcher
            chat gpt-4o
            execute_tool search
            chat gpt-4o
    """

    def reply(self, request):
        if has_asked(request.json["messages"]):
            return Reply(answering(f"{CANARY} completion"))
        return asking(request, "search", {"query": f"{CANARY} argument"})

    def llm(self, **options):
        return LLM(model="openai/gpt-4o", base_url=f"{self.server.url}/v1", api_key="key", **options)

    def agent(self, role="{topic} Researcher\n", **options):
        options = {"tools": [search], "max_retry_limit": 0, "llm": options.get("llm") or self.llm()} | options
        return Agent(role=role, goal=f"{CANARY} goal", backstory=f"{CANARY} story", **options)

    def task(self, agent, **options):
        return Task(description=f"{CANARY} task", expected_output=f"{CANARY} output", agent=agent, **options)

    def crew(self, agent=None, **options):
        agent = agent or self.agent()
        return Crew(name="research", agents=[agent], tasks=[self.task(agent)], **options)

    def run_sync(self):
        return self.crew().kickoff({"topic": CANARY}).raw

    async def run_async(self):
        crew = self.crew()
        return (await getattr(crew, "akickoff", crew.kickoff_async)({"topic": CANARY})).raw

    def run_stream(self):
        if "stream" not in Crew.model_fields:
            return self.crew(self.agent(llm=self.llm(stream=True))).kickoff({"topic": CANARY}).raw
        stream = self.crew(stream=True).kickoff({"topic": CANARY})
        for _ in stream:
            pass
        return stream.result.raw

    def fail(self):
        self.server.respond = lambda request: Reply(status=400, error=f"{CANARY} error")
        try:
            self.run_sync()
        finally:
            self.server.respond = self._respond

    def time_out(self):
        @tool("search")
        async def slow(query: str) -> str:
            """CrewAI has no limit for one call, so a tool sets its own."""
            await asyncio.wait_for(asyncio.Event().wait(), 0.01)

        self.crew(self.agent(tools=[slow])).kickoff({"topic": CANARY})

    def reject(self):
        @tool("search")
        def count(query: int) -> int:
            """Takes no text."""
            return query

        self.crew(self.agent(tools=[count])).kickoff({"topic": CANARY})

    def pause(self):
        from crewai.flow.async_feedback import HumanFeedbackPending, PendingFeedbackContext

        @prism.tool
        def ask(flow):
            place = {"flow_id": flow.flow_id, "flow_class": "Review", "method_name": "review"}
            raise HumanFeedbackPending(PendingFeedbackContext(**place, method_output=CANARY, message=CANARY))

        class Review(Flow):
            @start()
            def review(self):
                with prism.agent("inner"):
                    ask(self)

        Review().kickoff()

    if not find_spec("crewai.flow.async_feedback"):
        pause = None

    async def cancel(self):
        """A flow, since the thread of a cancelled crew works on."""
        waiting = asyncio.Event()

        class Waiting(Flow):
            @start()
            async def wait(self):
                waiting.set()
                await asyncio.Event().wait()

        task = asyncio.create_task(Waiting().kickoff_async())
        await waiting.wait()
        task.cancel()
        await asyncio.wait([task])
