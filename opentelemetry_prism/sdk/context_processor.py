"""Session, run and identity on every span, so that an HTTP or database span can be found by them."""

from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanProcessor

from opentelemetry_prism import settings
from opentelemetry_prism.conventions import SCOPE_NAME
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import contexts, threads


class ContextSpanProcessor(SpanProcessor):
    """Stamps each span as it starts. A value that the span already has is kept.

    Until `shutdown` it also carries context to threads and pools, unless `carry_to_threads` is false or
    OTEL_PYTHON_DISABLED_INSTRUMENTATIONS names `prism_threads`.
    """

    def __init__(self, *, carry_to_threads: bool = True) -> None:
        switched_off = {"prism_threads", "*"} & set(settings.items("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"))
        if carry_to_threads and not switched_off and not settings.current().disabled:
            threads.hold(self)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        scope = span.instrumentation_scope
        if scope is None or scope.name != SCOPE_NAME:
            _stamp(span, parent_context)

    def shutdown(self) -> None:
        threads.release(self)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return True


@guarded("Stamping a span")
def _stamp(span: Span, context: Context | None) -> None:
    if stamp := contexts.stamp(contexts.current() if context is None else context):
        present = span.attributes or {}
        span.set_attributes({key: value for key, value in stamp.items() if key not in present})
