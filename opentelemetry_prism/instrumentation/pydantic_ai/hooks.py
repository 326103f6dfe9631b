"""Our spans take the place of pydantic-ai's own, whether or not the app has switched those on.

From 1.95 they come from its `Instrumentation` capability. Before that they come from the agent, the tool
manager and a wrapper around the model.
"""

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.pydantic_ai import capability, methods, models, sync_streams
from opentelemetry_prism.tracing import outcomes

outcomes.register_pauses("pydantic_ai.exceptions.ApprovalRequired", "pydantic_ai.exceptions.CallDeferred")
outcomes.register_returns("pydantic_ai.exceptions.SkipToolExecution")

FEATURES = (
    Feature(
        "agent runs",
        [capability.ALWAYS_ON, capability.replace("wrap_run", capability.run_step)],
        methods.RUNS,
    ),
    Feature("calls of models whose client is not traced", [models.EveryModel()]),
    Feature(
        "tool calls",
        [capability.replace("wrap_tool_execute", capability.tool_step), capability.VALIDATION],
        *methods.TOOLS,
    ),
    Feature("the end of a run of `run_stream_sync`", sync_streams.PATCHES, only_if=sync_streams.RESULT),
    Feature(None, [capability.replace("wrap_model_request", None)]),
    Feature(None, [capability.OWN_REJECTION_SPAN]),
    Feature(None, [capability.replace("wrap_output_process", None)]),
    Feature(None, models.INSTRUMENTED),
    Feature(None, models.EMBEDDINGS),
)
