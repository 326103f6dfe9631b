"""Starts our own spans as direct spans, while nothing but our processors would see them."""

import copy
from collections.abc import Callable, Sized
from time import time_ns
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SynchronousMultiSpanProcessor, Tracer, sampling
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, TraceFlags

from opentelemetry_prism.conventions import OPERATION
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.attributes import INT64_END
from opentelemetry_prism.journal.encoding import SpanEncoder, span_head
from opentelemetry_prism.journal.format import ID_BYTES, Kind, Source
from opentelemetry_prism.sdk.cached_fields import OwnFields
from opentelemetry_prism.sdk.compat import own_metrics
from opentelemetry_prism.sdk.direct_spans import DirectSpan
from opentelemetry_prism.sdk.ids import PrivateIdGenerator
from opentelemetry_prism.sdk.recorder import Recorder
from opentelemetry_prism.tracing.contexts import SPAN
from opentelemetry_prism.tracing.randomness import draw

_START = Kind.START
# The flags of a sampled parent, with and without the one for a random trace id. None stands for no parent.
_PARENTS = (None, 1, 3)


class Processors(SynchronousMultiSpanProcessor):
    """Any change clears `are_ours`, however it is made."""

    are_ours = False

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def __setattr__(self, name: str, value: object) -> None:
        vars(self).update({"are_ours": False, name: value})


class DirectTracer:
    """`followed` holds the open spans of frameworks, beneath which our processor must see each span."""

    def __init__(
        self, general: Tracer, recorder: Recorder, append: Callable[[Entry], None], followed: Sized
    ) -> None:
        self.general, self.append, self.recorder, self._followed = general, append, recorder, followed
        self.span_processor: Any = general.span_processor
        self.limits = SpanLimits()
        self.max_attributes = self.limits.max_span_attributes or 0
        # What flags a span gets differs between releases, so the SDK is asked.
        models: dict[Any, Any] = {x: _unheard(general).start_span("", _under(x)) for x in _PARENTS}
        self._flags = {parent: span.context.trace_flags for parent, span in models.items()}
        self.scope = models[None].instrumentation_scope
        self.fields = OwnFields(recorder.filter, models[None])
        self._source: tuple[object, Source] = (None, Source())

    def start_span(
        self,
        name: str,
        context: Context,
        kind: SpanKind = SpanKind.INTERNAL,
        attributes: Any = None,
        start_time: int | None = None,
    ) -> Any:
        """The span takes over `attributes`, which is a dict."""
        above: Any = context.get(SPAN)
        start, cached, general = start_time or time_ns(), self.fields, self.general
        if above is None:
            parent = parent_ids = None
            trace_id, flags = draw(128), self._flags[None]
        elif type(above) is DirectSpan:
            parent, (trace_id, flags, parent_ids) = above.direct_context, above.direct_ids
        else:
            parent = above.get_span_context()
            is_plain = type(parent) is SpanContext and parent.is_valid and not parent.trace_state
            if not is_plain or (flags := self._flags.get(parent.trace_flags)) is None:
                return general.start_span(name, context, kind, attributes, start_time=start)
            trace_id, parent_ids = parent.trace_id, (parent.span_id, parent.is_remote)
        fields = None
        fits = len(attributes) <= self.max_attributes and 0 <= start < INT64_END
        if fits and self.span_processor.are_ours and not self._followed:
            secrets = cached.refresh()
            try:  # noqa: SIM105 - `suppress` costs three calls
                name_field, fields = (
                    cached.names.get(name) or cached.new_name(name),
                    cached.encode(attributes),
                )
            except TypeError:
                pass
        if fields is None:
            return general.start_span(name, context, kind, attributes, start_time=start)
        resource, source = self._source
        if resource is not general.resource:  # A forked child has a new one.
            model = ReadableSpan("", resource=general.resource, instrumentation_scope=self.scope)
            resource, source = self._source = model.resource, self.recorder.source_of(model)
        span_id = draw(64)
        head = span_head(trace_id, span_id, flags, parent_ids, name_field, kind._value_, start)
        made = object.__new__(DirectSpan)
        made.direct_context = SpanContext(trace_id, span_id, False, flags)
        made.direct_ids, made.direct_tracer, made.direct_later = (trace_id, flags, (span_id, False)), self, []
        made.direct_start = (name, parent, kind, start, attributes, resource, source)
        made.direct_bytes = (head, fields, secrets)
        span = made  # `endings.span_begun_under` looks for this name, so only a whole span has it.
        try:
            self.append(tuple.__new__(Entry, (_START, source, head + fields, None)))
        except Exception as error:  # noqa: BLE001 - the guard, written out on the hottest path
            self.recorder.note_failure(_START, error)
        return span


def direct_tracer(processors: Processors, recorder: Recorder, followed: Sized, tracer: Any) -> Any:
    """A `DirectTracer` for a tracer of the distro's provider, if its settings are the default ones."""
    with Guard("Checking direct spans"):
        if (
            isinstance(tracer, Tracer)
            and tracer.span_processor is processors
            and tracer.sampler is sampling.DEFAULT_ON
            and type(tracer.id_generator) is PrivateIdGenerator
            and SpanLimits().max_span_attribute_length is None
            and not own_metrics.are_asked_for()
            and _agrees_with_the_sdk(_unheard(tracer), recorder)
        ):
            return DirectTracer(tracer, recorder, recorder.delivery.append, followed)
    return tracer


def _agrees_with_the_sdk(general: Tracer, recorder: Recorder) -> bool:
    """Whether a direct span gives the bytes of the SDK's own, before it has become one and after."""
    entries: list[Entry] = []
    direct, encoder = DirectTracer(general, recorder, entries.append, ()), SpanEncoder(str)
    later = {"gen_ai.request.seed": 1, "gen_ai.request.top_p": 0.5, "gen_ai.response.finish_reasons": ("a",)}
    if direct.max_attributes <= len(later):
        return False
    for flags in _PARENTS:
        tracers: tuple[Any, ...] = (direct, general)
        spans = [
            x.start_span("a", _under(flags), SpanKind.CLIENT, {OPERATION: "b"}, start_time=1) for x in tracers
        ]
        for span in spans:
            span.set_attributes(later)
            span.end(2)
        ours, theirs = (encoder.span(span, recorder.filter.filter_span(span)) for span in spans)
        if not entries or entries.pop().payload != ours or ours[ID_BYTES:] != theirs[ID_BYTES:]:
            return False
    return True


def _unheard(tracer: Tracer) -> Tracer:
    """Its spans reach no processor."""
    twin, none = copy.copy(tracer), Processors()
    twin.span_processor, none.are_ours = none, True
    return twin


def _under(flags: int | None) -> Context:
    parent = NonRecordingSpan(SpanContext(1, 1, True, TraceFlags(flags or 0)))
    return Context({SPAN: parent} if flags else {})
