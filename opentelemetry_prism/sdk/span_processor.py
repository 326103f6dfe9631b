"""Filter, journal and export in one span processor."""

import time
from functools import partial

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from opentelemetry_prism import settings
from opentelemetry_prism.conventions import OPERATION, SCOPE_NAME
from opentelemetry_prism.export.delivery import Delivery
from opentelemetry_prism.export.destinations import Destination, configured_destinations
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.journal.format import Kind
from opentelemetry_prism.privacy.filter import GenAIAttributeFilter
from opentelemetry_prism.sdk import last_signal
from opentelemetry_prism.sdk.compat import late_gevent
from opentelemetry_prism.sdk.direct_tracer import Processors, direct_tracer
from opentelemetry_prism.sdk.framework_spans import SCOPES, FrameworkSpans
from opentelemetry_prism.sdk.recorder import Recorder
from opentelemetry_prism.sdk.self_metrics import observe
from opentelemetry_prism.tracing import endings, providers

_SPAN = Kind.SPAN  # Looking up an enum's member is slow enough to show here.


class Pipeline:
    """What the processor and the exporter share. With OTEL_SDK_DISABLED it holds nothing."""

    def __init__(
        self, config: settings.Settings, targets: tuple[Destination, ...], filter: GenAIAttributeFilter | None
    ) -> None:
        self._recorder: Recorder | None = None
        self._closed = False
        if not config.disabled:
            late_gevent.watch()
            delivery = Delivery.shared(config, targets)
            self._recorder = Recorder(delivery, filter or GenAIAttributeFilter.from_settings(config))
            observe(delivery)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """True only if every span was acknowledged in time. With no destination, the journal suffices."""
        endings.finish_put_off()
        return self._recorder is None or bool(_flush(self._recorder.delivery, timeout_millis / 1000))

    @guarded("Shutting down")
    def shutdown(self) -> None:
        """Waits up to OTEL_PRISM_EXIT_TIMEOUT without progress. What is left stays in the journal."""
        if self._recorder and not self._closed:
            endings.finish_put_off()
            self._closed = True
            self._recorder.delivery.close()


_flush = guarded("Flushing")(Delivery.flush)


class PrismSpanProcessor(Pipeline, SpanProcessor):
    """Appends each span to the journal before `end()` returns, and sends it from there.

    It reads the same variables as the distro. `filter` replaces the filter that they describe.
    """

    def __init__(self, filter: GenAIAttributeFilter | None = None) -> None:
        config = settings.load()
        super().__init__(config, configured_destinations(config), filter)
        self._frameworks = FrameworkSpans()
        last_signal.watch(shut_down=self.shutdown, flush=self._flush_before_a_handler)

    def _flush_before_a_handler(self) -> None:
        if self._recorder and not self._closed:
            endings.finish_put_off()
            delivery = self._recorder.delivery
            delivery.send_until(time.monotonic() + delivery.config.exit_timeout / 2)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if self._recorder is None:
            return
        scope = span.instrumentation_scope
        name = (scope is not None and scope.name) or ""
        ours = name == SCOPE_NAME
        follows = self._frameworks.open or (not ours and name.startswith(SCOPES))
        if follows and (corrected := self._frameworks.start(span)):
            self._recorder.record(Kind.START, corrected)
        elif ours or OPERATION in (span.attributes or ()):
            self._recorder.record(Kind.START, span)
        else:
            self._recorder.filter.note_start(span, parent_context)

    def on_end(self, span: ReadableSpan) -> None:
        if self._recorder:
            try:
                if self._frameworks.open:
                    span = self._frameworks.end(span)
                self._recorder.record(_SPAN, span)
            except BaseException:  # An interrupt. The journal takes a span only once.
                self._recorder.record(_SPAN, span)
                raise


class ConfiguredSpanProcessor(PrismSpanProcessor):
    """For `configure()`, whose arguments can name the destination."""

    def __init__(self, config: settings.Settings, targets: tuple[Destination, ...]) -> None:
        Pipeline.__init__(self, config, targets, None)
        self._frameworks = FrameworkSpans(measures=True)

    def take_direct_spans(self, processors: Processors) -> None:
        """Lets our spans go straight to the journal, for as long as `processors` are ours alone."""
        if self._recorder:
            providers.adapt = partial(direct_tracer, processors, self._recorder, self._frameworks.open)

    def send_until(self, deadline: float) -> None:
        endings.finish_put_off()
        if self._recorder:
            self._recorder.delivery.send_until(deadline)

    def begin_exit(self, began: float) -> None:
        endings.finish_put_off()
        if self._recorder:
            self._recorder.delivery.begin_exit(began)
