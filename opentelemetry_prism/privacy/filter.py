"""The attribute filter: metadata passes and content does not."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from opentelemetry.trace import Link, StatusCode

from opentelemetry_prism.backports import Self
from opentelemetry_prism.conventions import ERROR_TYPE, SCOPE_NAME
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.privacy import dialects, failed_traces
from opentelemetry_prism.privacy.filtered import FilteredEvent, FilteredLink, FilteredLog, FilteredSpan
from opentelemetry_prism.privacy.masking import (
    MASK,
    mask,
    mask_in_place,
    mask_more,
    mask_new_value,
    mask_value,
)
from opentelemetry_prism.privacy.rules import KeyRules, Place, Reducer, marks_genai

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import Event, ReadableSpan
    from opentelemetry.util.types import AnyValue

    from opentelemetry_prism.settings import Settings

Attributes = Mapping[str, Any] | None
Screen = Callable[[Any], Any]

_GUARD = Guard("Filtering")
_WITHHELD = FilteredSpan("withheld", {})
_PLAIN, _FAILED_TRACE, _GENAI, _GENAI_EVENT = Place
_ERROR = StatusCode.ERROR


class _Plan(NamedTuple):
    """What to do with one set of keys. Spans repeat their keys, so most need no work per key."""

    place: Place
    dropped: tuple[str, ...]
    reduced: tuple[tuple[str, Reducer], ...]


class GenAIAttributeFilter:
    """Keeps GenAI metadata, drops GenAI content and masks secrets.

    `allow` and `deny` are key globs, and deny wins. `attribute_filter(key, value)` is asked about what
    is left, so it can only narrow. When the filter itself fails, nothing passes.
    """

    def __init__(
        self,
        allow: Iterable[str] = (),
        deny: Iterable[str] = (),
        capture_content: bool = False,
        attribute_filter: Callable[[str, AnyValue], bool] | None = None,
    ) -> None:
        self._content_on_spans = self._content_on_logs = capture_content
        self._narrow = attribute_filter and guarded("attribute_filter")(attribute_filter)
        self._decide = functools.lru_cache(4096)(KeyRules(allow, deny).decide)
        self._plan = functools.lru_cache(512)(self._make_plan)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        made = cls(settings.allow_attributes, settings.deny_attributes, settings.content_on_spans)
        made._content_on_logs = settings.content_on_events
        return made

    def filter_span(self, span: ReadableSpan) -> FilteredSpan:
        """What may leave the process of a span, live or ended."""
        return self._filter_span(span) or _WITHHELD

    def filter_attributes(self, attributes: Attributes) -> dict[str, AnyValue]:
        """The attributes as they would pass on a GenAI span."""
        with _GUARD:
            return self._filter(attributes, _GENAI, self._content_on_spans)
        return {}

    def mask_attributes(self, attributes: Attributes) -> dict[str, AnyValue]:
        """Masking alone, for the attributes of a resource or a scope."""
        with _GUARD:
            masked = dict(attributes or {})
            mask_in_place(masked)
            return masked
        return {}

    def screens(self, span: ReadableSpan, keys: tuple[str, ...]) -> tuple[bool, list[Screen]] | None:
        """For a span that has not failed: whether it is a GenAI span, and what passes of each key's value.

        A screen gives `...` for nothing. Its answers hold until `masking.secrets()` changes.
        """
        if self._narrow or ERROR_TYPE in keys:
            return None
        plan = self._plan(keys, _place_of_scope(span), self._content_on_spans)
        special = dict.fromkeys(plan.dropped, _nothing) | {
            key: functools.partial(_reduced, reduce) for key, reduce in plan.reduced
        }
        return plan.place is _GENAI, [special.get(key, mask_new_value) for key in keys]

    def note_failure(self, span: ReadableSpan) -> None:
        """Remembers a failed GenAI span's trace. Call it on all of a batch before filtering any of it."""
        with _GUARD:
            plan = self._plan(tuple(_attributes_of(span)), _place_of_scope(span), self._content_on_spans)
            if plan.place is _GENAI and span.context and _has_failed(span):
                failed_traces.add(span.context.trace_id)

    def filter_log(
        self, scope: str, event_name: str | None, trace_id: int | None, body: AnyValue, attributes: Attributes
    ) -> FilteredLog:
        """What may leave the process of a log record."""
        with _GUARD:
            attributes, content = attributes or {}, self._content_on_logs
            name = event_name or attributes.get("event.name")
            # Our own logger's warnings carry no content, and are of no use without their body.
            foreign = scope != SCOPE_NAME and _is_genai_scope(scope)
            if foreign or (isinstance(name, str) and _is_genai_name(name)):
                place = _GENAI_EVENT
            else:
                place = _FAILED_TRACE if failed_traces.contains(trace_id) else _PLAIN
            place = self._plan(tuple(attributes), place, content).place
            if place >= _GENAI and (ERROR_TYPE in attributes or "exception.type" in attributes):
                failed_traces.add(trace_id or 0)
            if not content and place >= _GENAI:
                body = None
            elif not content and place is _FAILED_TRACE:
                body = _without_error_text(body, attributes.get("exception.message"))
            kept = self._filter(attributes, place, content)
            return FilteredLog(event_name and mask(event_name), mask_value(body), kept)
        return FilteredLog(None, None, {})

    @guarded("Filtering")
    def _filter_span(self, span: ReadableSpan) -> FilteredSpan:
        attributes = _attributes_of(span)
        content, status, events, links = self._content_on_spans, span.status, span.events, span.links
        plan = self._plan(tuple(attributes), _place_of_scope(span), content)
        place = plan.place
        if place is _GENAI:
            suspect = events or status.status_code is _ERROR or ERROR_TYPE in attributes
            if suspect and span.context and _has_failed(span):
                failed_traces.add(span.context.trace_id)
        elif span.context and failed_traces.contains(span.context.trace_id):
            place = _FAILED_TRACE
            plan = self._plan(tuple(attributes), place, content)
        kept, text = self._apply(plan, attributes), status.description
        return FilteredSpan(
            mask_more(span.name),
            kept,
            [self._filter_event(event, place) for event in events] if events else (),
            [self._filter_link(link, place) for link in links] if links else (),
            mask_more(text) if text and (content or place is _PLAIN) else None,
        )

    def _filter_link(self, link: Link, place: Place) -> FilteredLink:
        attributes = self._filter(link.attributes, place, self._content_on_spans)
        return FilteredLink(link.context, attributes, link.dropped_attributes)

    def _filter_event(self, event: Event, place: Place) -> FilteredEvent:
        if _is_genai_name(event.name) or (place is not _PLAIN and event.name == "exception"):
            place = _GENAI_EVENT
        attributes = self._filter(event.attributes, place, self._content_on_spans)
        return FilteredEvent(mask_more(event.name), event.timestamp, attributes, event.dropped_attributes)

    def _filter(self, attributes: Attributes, place: Place, content: bool) -> dict[str, Any]:
        copy = dict(attributes or {})
        return self._apply(self._plan(tuple(copy), place, content), copy)

    def _apply(self, plan: _Plan, attributes: dict[str, Any]) -> dict[str, Any]:
        for key in plan.dropped:
            del attributes[key]
        for key, reduce in plan.reduced:
            if (value := reduce(attributes[key])) is None:
                del attributes[key]
            else:
                attributes[key] = value
        mask_in_place(attributes)
        if narrow := self._narrow:
            return {key: value for key, value in attributes.items() if narrow(key, value)}
        return attributes

    def _make_plan(self, keys: tuple[str, ...], place: Place, content: bool) -> _Plan:
        if place < _GENAI and any(map(_is_genai_name, keys)):
            place = _GENAI
        decisions = [(key, self._decide(key, place, content)) for key in keys]
        return _Plan(
            place,
            tuple(key for key, decision in decisions if decision is False),
            tuple((key, decision) for key, decision in decisions if callable(decision)),
        )


_is_genai_name = functools.lru_cache(4096)(marks_genai)


@functools.lru_cache(256)
def _is_genai_scope(name: str) -> bool:
    return bool(dialects.SCOPES.fullmatch(name or ""))


def _nothing(value: object) -> object:
    return ...


def _reduced(reduce: Reducer, value: object) -> object:
    reduced = reduce(value)
    return ... if reduced is None else reduced if type(reduced) is int else mask_new_value(reduced)


def _attributes_of(span: ReadableSpan) -> dict[str, Any]:
    # The SDK's `copy` is quick, and unlike iteration it takes no lock that this thread may hold.
    source: Any = span.attributes
    try:
        copy: dict[str, Any] = source.copy()
    except AttributeError:
        copy = dict(source or {})
    return copy


def _place_of_scope(span: ReadableSpan) -> Place:
    scope = span.instrumentation_scope
    return _GENAI if scope is not None and _is_genai_scope(scope.name) else _PLAIN


def _has_failed(span: ReadableSpan) -> bool:
    return (
        span.status.status_code is _ERROR
        or ERROR_TYPE in (span.attributes or ())
        or any(event.name == "exception" for event in span.events)
    )


def _without_error_text(body: AnyValue, message: object) -> AnyValue:
    """A handler's formatter may put the traceback in the body, and `log.exception(error)` the message."""
    if not isinstance(body, str):
        return body
    body = body.partition("Traceback (most recent call last):")[0].rstrip("\n")
    return body.replace(message, MASK) if isinstance(message, str) and message else body
