"""Where LangGraph is patched. `invoke`, `batch` and the event streams all run through `stream`."""

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.langchain.steps import around_streams
from opentelemetry_prism.instrumentation.langgraph import graphs, nodes
from opentelemetry_prism.instrumentation.patches import around

PATCHES = (
    *around_streams("langgraph.pregel.main", "Pregel", graphs.GraphStep),
    *around(
        "langgraph.pregel._loop", "SyncPregelLoop.__exit__", "AsyncPregelLoop.__aexit__", graphs.leave_loop
    ),
    *around("langgraph.pregel._runner", "run_with_retry", "arun_with_retry", nodes.open_task),
)
FEATURES = (Feature("its calls", PATCHES),)
