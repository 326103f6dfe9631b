"""The dispatcher tells of most calls. Patches cover those it does not announce, and models' streams."""

from opentelemetry_prism.instrumentation.features import Feature, exists
from opentelemetry_prism.instrumentation.llama_index import handlers, indexing, models, retrieval, workflows
from opentelemetry_prism.instrumentation.llama_index.dispatcher import Entry, Listener
from opentelemetry_prism.instrumentation.llama_index.overrides import Overrides
from opentelemetry_prism.instrumentation.patches import Step

_BY_METHOD = retrieval.OPENERS | indexing.OPENERS | workflows.OPENERS
_MODEL_METHODS = tuple(
    prefix + name for name in ("chat", "complete") for prefix in ("", "a", "stream_", "astream_")
)
# This event came with the runtime's own announcements of runs and steps.
_ANNOUNCES_RUNS = exists("workflows.runtime.types.step_function:SpanCancelledEvent")
_open_in_workflow = workflows.open_announced if _ANNOUNCES_RUNS else handlers.open_step


def _open(entry: Entry) -> Step | None:
    opener = _BY_METHOD.get(entry.method)
    return _open_in_workflow(entry) or (opener(entry) if opener else None)


FEATURES = (
    Feature("queries, embeddings, tool calls and the steps of workflows", [Listener(_open)]),
    Feature("runs of workflows and agents", [] if _ANNOUNCES_RUNS else [handlers.PATCH]),
    # A handler cannot wrap a returned stream, and each provider overrides these methods.
    Feature(
        "model calls", [Overrides("llama_index.core.base.llms.base", "BaseLLM", _MODEL_METHODS, models.call)]
    ),
    *retrieval.FEATURES,
    *indexing.FEATURES,
    *workflows.FEATURES,
)
