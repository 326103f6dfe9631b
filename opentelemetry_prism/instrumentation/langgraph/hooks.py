"""Where LangGraph is patched. `invoke`, `batch` and the event streams all run through `stream`."""

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.langchain.steps import around_streams
from opentelemetry_prism.instrumentation.langgraph import graphs, nodes, retries
from opentelemetry_prism.instrumentation.patches import Patch, around

# These modules have had a leading underscore since 0.6.
_LOOPS = ("langgraph.pregel._loop", "langgraph.pregel.loop")
_RUNNERS = ("langgraph.pregel._runner", "langgraph.pregel.runner")
_RETRIES = ("langgraph.pregel._retry", "langgraph.pregel.retry")

FEATURES = (
    Feature("runs of graphs and agents", around_streams("langgraph.pregel", "Pregel", graphs.GraphStep)),
    Feature(
        "a graph's output, pauses and recursion limit",
        *(
            around(loop, "SyncPregelLoop.__exit__", "AsyncPregelLoop.__aexit__", graphs.leave_loop)
            for loop in _LOOPS
        ),
    ),
    Feature(
        "a graph's nodes",
        *(around(runner, "run_with_retry", "arun_with_retry", nodes.open_task) for runner in _RUNNERS),
    ),
    Feature(
        "a node's failed attempts",
        *([Patch(module, "_should_retry_on", retries.ask_policy)] for module in _RETRIES),
    ),
)
