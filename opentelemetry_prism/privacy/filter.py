"""The attribute filter: metadata passes and content does not."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from opentelemetry.trace import Link, StatusCode, get_current_span

from opentelemetry_prism.backports import Self
from opentelemetry_prism.conventions import ERROR_TYPE, SCOPE_NAME
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.privacy import dialects, failed_errors, failed_traces, makers, unknown
from opentelemetry_prism.privacy.extracts import extracts
from opentelemetry_prism.privacy.filtered import FilteredEvent, FilteredLink, FilteredLog, FilteredSpan
from opentelemetry_prism.privacy.makers import UNDECIDED, Maker, Makers
from opentelemetry_prism.privacy.masking import (
    mask,
    mask_in_place,
    mask_more,
    mask_new_value,
    mask_value,
)
from opentelemetry_prism.privacy.quotes import quotes_error, without_error_text, without_quotes
from opentelemetry_prism.privacy.rules import KeyRules, Place, Reducer, marks_genai

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.sdk.trace import Event, ReadableSpan
    from opentelemetry.util.types import AnyValue

    from opentelemetry_prism.settings import Settings

Attributes = Mapping[str, Any] | None
Screen = Callable[[Any], Any]

_GUARD = Guard("Filtering")
_WITHHELD = FilteredSpan(unknown.WITHHELD, {})
_PLAIN, _FAILED_TRACE, _GENAI, _GENAI_EVENT = Place
_ERROR = StatusCode.ERROR
_GENAI_MAKERS = (Maker.PRISM, Maker.GENAI_LIBRARY)
_TRUSTED_MAKERS = (Maker.PRISM, Maker.APP)
_MAX_DROPPED_KEYS = 256


class _Plan(NamedTuple):
    """What to do with one set of keys. Spans repeat their keys, so most need no work per key."""

    place: Place
    foreign: bool
    dropped: tuple[str, ...]
    reduced: tuple[tuple[str, Reducer], ...]
    error_keys: tuple[str, ...]


class Screens(NamedTuple):
    is_genai: bool
    # Another library's GenAI span, whose name is filtered too.
    is_foreign: bool
    # The keys that hold an error's text.
    error_keys: tuple[str, ...]
    each: Sequence[Screen]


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
        self._rules = KeyRules(allow, deny)
        self._makers = Makers()
        # Globs for the keys that other libraries' GenAI spans have lost, known content aside.
        self._dropped_keys: set[str] = set()
        self._decide = functools.lru_cache(4096)(self._make_decision)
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
        """The attributes as they would pass on another library's GenAI span."""
        with _GUARD:
            return self._filter(attributes, _GENAI, self._content_on_spans, True)
        return {}

    def mask_attributes(self, attributes: Attributes) -> dict[str, AnyValue]:
        """For the attributes of a resource or a scope: masking only."""
        with _GUARD:
            masked = dict(attributes or {})
            mask_in_place(masked)
            return masked
        return {}

    @property
    def dropped_keys(self) -> set[str]:
        """A live set that only grows."""
        return self._dropped_keys

    def screens(self, span: ReadableSpan, keys: tuple[str, ...]) -> Screens | None:
        """For a span that has not failed: its kind, and what passes of each key's value.

        A screen gives `...` for nothing. It holds until `masking.secrets()` or `is_genai_scope` changes.
        """
        if self._narrow or ERROR_TYPE in keys:
            return None
        plan = self._plan_of(span, keys)
        special = dict.fromkeys(plan.dropped, _nothing) | {
            key: functools.partial(_reduced, reduce) for key, reduce in plan.reduced
        }
        is_genai, each = plan.place is _GENAI, [special.get(key, mask_new_value) for key in keys]
        return Screens(is_genai, is_genai and plan.foreign, plan.error_keys, each)

    def suspect_every_scope(self) -> None:
        """From now on, a scope that could be a GenAI library's counts as one."""
        self._makers.suspects_all = True

    def is_genai_scope(self, scope: str | None) -> bool:
        return self._makers.of(scope or "") in _GENAI_MAKERS

    def is_undecided(self, span: ReadableSpan) -> bool:
        """Whether a later span may yet show that this one is a GenAI library's."""
        return self._makers.of(_scope_of(span)) in UNDECIDED

    def note_start(self, span: ReadableSpan, context: Context | None) -> None:
        """Looks for a marker on a new span and its parent, since a child with none ends before they do."""
        with _GUARD:
            if self.is_undecided(span):
                parent: Any = get_current_span(context)
                self._makers.learn(_scope_of(span), _attributes_of(span))
                if getattr(parent, "instrumentation_scope", None) == span.instrumentation_scope:
                    self._makers.learn(_scope_of(span), _attributes_of(parent))

    def note_failure(self, span: ReadableSpan) -> None:
        """Remembers a GenAI span's scope and failure. Call it on a whole batch before filtering any."""
        with _GUARD:
            if self._plan_of(span, tuple(_attributes_of(span))).place is _GENAI and _has_failed(span):
                _remember_failure(span)

    def filter_log(
        self, scope: str, event_name: str | None, trace_id: int | None, body: AnyValue, attributes: Attributes
    ) -> FilteredLog:
        """What may leave the process of a log record."""
        with _GUARD:
            attributes, content = attributes or {}, self._content_on_logs
            name, maker = event_name or attributes.get("event.name"), makers.of_logger(scope or "")
            foreign = maker not in _TRUSTED_MAKERS
            # Our own logger's warnings carry no content, and are of no use without their body.
            from_library = scope != SCOPE_NAME and maker in _GENAI_MAKERS
            if from_library or (isinstance(name, str) and marks_genai(name)):
                place = _GENAI_EVENT
            elif failed_traces.contains(trace_id) or quotes_error(body, attributes):
                place = _FAILED_TRACE
            else:
                place = _PLAIN
            place = self._plan(tuple(attributes), place, content, foreign).place
            if place >= _GENAI and (ERROR_TYPE in attributes or "exception.type" in attributes):
                failed_traces.add(trace_id or 0)
            if not content and place >= _GENAI:
                body = None
            elif not content and place is _FAILED_TRACE:
                body = without_error_text(body, attributes.get("exception.message"))
            body, kept = mask_value(body), self._filter(attributes, place, content, foreign)
            if not content:
                body, kept = without_quotes(body, kept, self._rules.allows)
            return FilteredLog(event_name and mask(event_name), body, kept)
        return FilteredLog(None, None, {})

    @guarded("Filtering")
    def _filter_span(self, span: ReadableSpan) -> FilteredSpan:
        attributes = _attributes_of(span)
        attributes |= extracts(attributes)
        content, status, events, links = self._content_on_spans, span.status, span.events, span.links
        plan = self._plan_of(span, tuple(attributes))
        place, foreign, text = plan.place, plan.foreign, status.description
        if place is _GENAI:
            suspect = events or status.status_code is _ERROR or ERROR_TYPE in attributes
            if suspect and _has_failed(span):
                _remember_failure(span)
        elif (span.context and failed_traces.contains(span.context.trace_id)) or (
            (text or events or plan.error_keys)
            and quotes_error(text, attributes, *(event.attributes for event in events))
        ):
            place = _FAILED_TRACE
            plan = self._plan(tuple(attributes), place, content, foreign)
        kept, name = self._apply(plan, attributes), span.name
        if foreign and place is _GENAI:
            name = self._filter_name(name, span.attributes, kept)
        return FilteredSpan(
            mask_more(name),
            kept,
            [self._filter_event(event, place, foreign) for event in events] if events else (),
            [self._filter_link(link, place, foreign) for link in links] if links else (),
            mask_more(text) if text and (content or place is _PLAIN) else None,
        )

    def _plan_of(self, span: ReadableSpan, keys: tuple[str, ...]) -> _Plan:
        scope = _scope_of(span)
        if (maker := self._makers.of(scope)) in UNDECIDED:
            maker = self._makers.learn(scope, _names_in(span, keys))
        place = _GENAI if maker in _GENAI_MAKERS else _PLAIN
        return self._plan(keys, place, self._content_on_spans, maker not in _TRUSTED_MAKERS)

    def _filter_name(self, name: str, given: Attributes, kept: Mapping[str, Any]) -> str:
        if self._content_on_spans or unknown.is_short_name(name) or self._rules.allows(unknown.NAME_KEY):
            return name
        content = (
            x for key, x in (given or {}).items() if key not in kept and not key.startswith("logfire.")
        )
        if (reduced := unknown.reduce_name(name, kept.values(), content)) != name:
            self._note_dropped(unknown.NAME_KEY)
        return reduced

    def _filter_link(self, link: Link, place: Place, foreign: bool) -> FilteredLink:
        attributes = self._filter(link.attributes, place, self._content_on_spans, foreign)
        return FilteredLink(link.context, attributes, link.dropped_attributes)

    def _filter_event(self, event: Event, place: Place, foreign: bool) -> FilteredEvent:
        name, on_foreign_span = event.name, foreign and place is _GENAI
        if marks_genai(name) or (place is not _PLAIN and name == "exception"):
            place = _GENAI_EVENT
        attributes = self._filter(event.attributes, place, self._content_on_spans, foreign)
        if on_foreign_span:
            name = self._filter_name(name, event.attributes, attributes)
        return FilteredEvent(mask_more(name), event.timestamp, attributes, event.dropped_attributes)

    def _filter(self, attributes: Attributes, place: Place, content: bool, foreign: bool) -> dict[str, Any]:
        copy = dict(attributes or {})
        return self._apply(self._plan(tuple(copy), place, content, foreign), copy)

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

    def _make_plan(self, keys: tuple[str, ...], place: Place, content: bool, foreign: bool) -> _Plan:
        if place < _GENAI and any(map(marks_genai, keys)):
            place = _GENAI
        decisions = [(key, self._decide(key, place, content, foreign)) for key in keys]
        return _Plan(
            place,
            foreign,
            tuple(key for key, decision in decisions if decision is False),
            tuple((key, decision) for key, decision in decisions if callable(decision)),
            tuple(filter(dialects.ERROR_TEXT.fullmatch, keys)),
        )

    def _make_decision(self, key: str, place: Place, content: bool, foreign: bool) -> bool | Reducer:
        decision = self._rules.decide(key, place, content, foreign)
        if decision is True or not (foreign and place is _GENAI and self._rules.is_unexpected_drop(key)):
            return decision
        if decision is False:
            self._note_dropped(key)
            return False
        return functools.partial(self._reduce_and_note, key, decision)

    def _reduce_and_note(self, key: str, reduce: Reducer, value: object) -> object:
        if (reduced := reduce(value)) is None:
            self._note_dropped(key)
        return reduced

    def _note_dropped(self, key: str) -> None:
        if len(self._dropped_keys) < _MAX_DROPPED_KEYS and (glob := unknown.glob_for(key)):
            self._dropped_keys.add(glob)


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


def _scope_of(span: ReadableSpan) -> str:
    scope = span.instrumentation_scope
    return (scope is not None and scope.name) or ""


def _names_in(span: ReadableSpan, keys: tuple[str, ...]) -> Iterator[str]:
    yield from keys
    for event in span.events:
        yield event.name
        yield from event.attributes or ()
    for link in span.links:
        yield from link.attributes or ()


def _has_failed(span: ReadableSpan) -> bool:
    return (
        span.status.status_code is _ERROR
        or ERROR_TYPE in (span.attributes or ())
        or any(event.name == "exception" for event in span.events)
    )


def _remember_failure(span: ReadableSpan) -> None:
    if span.context:
        failed_traces.add(span.context.trace_id)
    recorded = [event.attributes or {} for event in span.events if event.name == "exception"]
    for fields in recorded:
        was_raised = failed_errors.TRACEBACK in str(fields.get("exception.stacktrace"))
        failed_errors.add_text(fields.get("exception.message"), was_raised and fields.get("exception.type"))
    if not recorded and _scope_of(span) != SCOPE_NAME:
        failed_errors.add_text(span.status.description)
        failed_errors.add(None)
