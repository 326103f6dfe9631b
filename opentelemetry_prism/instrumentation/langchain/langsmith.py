"""LangSmith's OpenTelemetry mode, which would put each LangChain run and its tokens in our traces again."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism.guard import guarded, notice
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.tracing import providers


@guarded("Reading a LangSmith run")
def _is_duplicate(exporter: Any, run: Any) -> bool:
    """Runs of `@traceable` functions are not, and neither is any that goes to another provider."""
    ours = getattr(providers.tracer(), "span_processor", None)
    if ours is None or getattr(exporter._tracer, "span_processor", None) is not ours:
        return False
    return bool(run.get("extra", {}).get("runtime", {}).get("library") == "langchain-core")


def _create_span(wrapped: Callable[..., Any], exporter: Any, args: Arguments, kwargs: Keywords) -> Any:
    if not _is_duplicate(exporter, argument(args, kwargs, 1, "run_info")):
        return wrapped(*args, **kwargs)
    notice(
        "LangSmith's OpenTelemetry spans for LangChain runs are left out, since they would repeat Prism's. "
        "To have them instead, set OTEL_PYTHON_DISABLED_INSTRUMENTATIONS=prism_langchain,prism_langgraph."
    )
    return None


_EXPORTER = "langsmith._internal.otel._otel_exporter"

FEATURES = (Feature(None, [Patch(_EXPORTER, "OTELExporter._create_span_for_run", _create_span)]),)
