"""A CrewAI run: one agent, one task, two model calls and a tool call, answered from memory."""

import atexit
import logging
import os
import shutil
import tempfile
from collections.abc import Callable

from tests.support.loopback import refuse_other_hosts

# Nothing is sent to CrewAI's makers. A worker needs these from its start: an instrumentor may import CrewAI.
SWITCHES = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_TESTING": "true",
}


def crew(delay: float) -> Callable[[], object]:
    storage = tempfile.mkdtemp(prefix="crewai-")
    atexit.register(shutil.rmtree, storage, ignore_errors=True)
    os.environ.update(SWITCHES, CREWAI_STORAGE_DIR=storage)
    refuse_other_hosts()
    # On any server but OpenAI's, it warns at each call that it has to estimate the prompt's size.
    logging.getLogger("crewai.llms.base_llm").setLevel(logging.ERROR)

    import httpx
    import openai
    from crewai import LLM, Agent, Crew, Task
    from crewai.tools import tool

    from benchmarks.peers.workloads import _MODEL, _options, _transport, search

    canned = _transport(delay, agent=True).handler

    def answer(request: httpx.Request) -> httpx.Response:
        """CrewAI needs an `openai` that is still on `httpx`."""
        reply = canned(request)
        return httpx.Response(200, headers=reply.headers.raw, content=reply.content)

    options = _options(httpx.Client(transport=httpx.MockTransport(answer)))
    model = LLM(model=f"openai/{_MODEL}", base_url=options["base_url"], api_key=options["api_key"])
    # `client_params` would give the same HTTP client to its async client, which refuses it.
    model._client = openai.OpenAI(**options)
    agent = Agent(role="Helper", goal="Answer.", backstory="Be brief.", tools=[tool(search)], llm=model)
    task = Task(description="When are you open?", expected_output="The hours.", agent=agent)
    team = Crew(name="shop", agents=[agent], tasks=[task], cache=False)
    return lambda: team.kickoff().raw
