"""The dispatcher tells of most calls. Patches cover those it does not announce, and models' streams."""

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.llama_index import indexing, models, retrieval, workflows
from opentelemetry_prism.instrumentation.llama_index.dispatcher import Entry, Listener
from opentelemetry_prism.instrumentation.llama_index.overrides import Overrides
from opentelemetry_prism.instrumentation.patches import Step

_BY_METHOD = retrieval.OPENERS | indexing.OPENERS | workflows.OPENERS
_MODEL_METHODS = tuple(
    prefix + name for name in ("chat", "complete") for prefix in ("", "a", "stream_", "astream_")
)


def _open(entry: Entry) -> Step | None:
    opener = _BY_METHOD.get(entry.method)
    return workflows.open_run(entry) or workflows.open_step(entry) or (opener(entry) if opener else None)


PATCHES = (
    Listener(_open),
    # A handler cannot wrap a returned stream, and each provider overrides these methods.
    Overrides("llama_index.core.base.llms.base", "BaseLLM", _MODEL_METHODS, models.call),
    *retrieval.PATCHES,
    *indexing.PATCHES,
    *workflows.PATCHES,
)
FEATURES = (Feature("its calls", PATCHES),)
