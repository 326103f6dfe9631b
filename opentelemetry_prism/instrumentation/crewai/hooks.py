"""Patches on CrewAI's own methods. Its event bus calls listeners on other threads, and after the fact."""

from opentelemetry_prism.instrumentation.crewai import models, names, runs, tools
from opentelemetry_prism.instrumentation.crewai.overrides import Overrides
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Patch, StepOpener, around

_BASE_AGENT = "crewai.agents.agent_builder.base_agent"
_BASE_LLM = "crewai.llms.base_llm"
_USAGE = "crewai.tools.tool_usage"
_CREW_EXECUTOR = "crewai.agents.crew_agent_executor"
# The first is the later home. The second then warns when it is imported.
_EXECUTORS = ("crewai.agents.agent_executor", "crewai.experimental.agent_executor")
_FLOWS = ("crewai.flow.runtime", "crewai.flow.flow")
_NATIVE = "_execute_single_native_tool_call"
_HOOKS = "run_before_tool_call_hooks"


def _calling(module: str, name: str, opener: StepOpener) -> Patch:
    return around(module, name, name, opener)[0]


def _awaiting(module: str, name: str, opener: StepOpener) -> Patch:
    return around(module, name, name, opener)[1]


FEATURES = (
    # `kickoff_async` and `kickoff_for_each` go through `kickoff`.
    Feature(
        "crews",
        around("crewai.crew", "Crew.kickoff", "Crew.akickoff", runs.crew),
        [_calling("crewai.crew", "Crew.kickoff", runs.crew)],
    ),
    Feature("flows", *([_awaiting(module, "Flow.kickoff_async", runs.flow)] for module in _FLOWS)),
    Feature(None, *([_awaiting(module, "Flow.resume_async", runs.resumed_flow)] for module in _FLOWS)),
    Feature(
        "a flow's methods",
        *([_awaiting(module, "Flow._execute_method", runs.flow_method)] for module in _FLOWS),
    ),
    Feature(
        "agents' work on tasks",
        [
            Overrides(_BASE_AGENT, "BaseAgent", ("execute_task", "aexecute_task"), runs.task),
            Patch(_BASE_AGENT, "BaseAgent.copy", names.copied),
        ],
    ),
    # In releases without `_prepare_kickoff`, an agent's kickoff is that of a `LiteAgent`.
    Feature(None, [_calling("crewai.lite_agent", "LiteAgent.kickoff", runs.request)]),
    Feature(
        "an agent's own kickoff",
        [
            _calling("crewai.agent.core", "Agent.kickoff", runs.sync_request),
            _awaiting("crewai.agent.core", "Agent.kickoff_async", runs.request),
        ],
        only_if="crewai:Agent._prepare_kickoff",
    ),
    Feature(
        "calls of models whose client is not traced",
        [Overrides(_BASE_LLM, "BaseLLM", ("call", "acall"), models.call)],
    ),
    Feature(None, [Patch(_BASE_LLM, "BaseLLM._track_token_usage_internal", models.usage_tracked)]),
    Feature(
        None,
        [
            Patch(
                "crewai.utilities.token_counter_callback",
                "TokenCalcHandler.log_success_event",
                models.usage_logged,
            )
        ],
    ),
    Feature(
        "tool calls",
        [
            Overrides("crewai.tools.base_tool", "BaseTool", ("run", "arun"), tools.run),
            Overrides("crewai.tools.structured_tool", "CrewStructuredTool", ("invoke", "ainvoke"), tools.run),
        ],
    ),
    Feature(
        "tool calls that are refused or answered from the cache",
        [
            Overrides(_USAGE, "ToolUsage", ("_use", "_ause"), tools.written),
            Patch(_USAGE, "ToolUsage.parse_tool_calling", tools.parsed),
            Patch(_USAGE, "ToolUsage._check_usage_limit", tools.limit_checked),
        ],
    ),
    Feature(None, [Patch(_USAGE, "ToolUsage._check_tool_repeated_usage", tools.repeat_checked)]),
    # Each executor has its own code for native tool calls. Without these, a tool has a span when it runs.
    Feature(None, *([_calling(module, f"AgentExecutor.{_NATIVE}", tools.native)] for module in _EXECUTORS)),
    Feature(None, [_calling(_CREW_EXECUTOR, f"CrewAgentExecutor.{_NATIVE}", tools.native)]),
    Feature(None, [_calling("crewai.agents.step_executor", "execute_single_native_tool_call", tools.native)]),
    Feature(None, *([Patch(module, _HOOKS, tools.hooks_asked)] for module in _EXECUTORS)),
    *(
        Feature(None, [Patch(module, _HOOKS, tools.hooks_asked)])
        for module in (_CREW_EXECUTOR, "crewai.utilities.agent_utils", "crewai.utilities.tool_utils")
    ),
)
