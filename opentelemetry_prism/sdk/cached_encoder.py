"""The quick way to filter and encode a plain span: no failure, event, link or local name.

Filtering and encoding are memoised as one step for each key and value, so a value seen before costs one
look-up. Anything else takes the general way, which a property test holds to the same bytes. This reads the
SDK span's own fields, because its properties cost as much as the rest; if they change, it steps aside.
"""

from operator import attrgetter, getitem
from typing import Any, NamedTuple

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import StatusCode

from opentelemetry_prism.conventions import LOCAL_NAME_ATTRIBUTES
from opentelemetry_prism.journal.attributes import INT64_END, MAX_CACHED_PAIRS, AttributeEncoder, Column
from opentelemetry_prism.journal.encoding import SPAN_ATTRIBUTE, plain_span
from opentelemetry_prism.journal.wire import nested
from opentelemetry_prism.privacy import failed_errors, failed_traces, masking, unknown
from opentelemetry_prism.privacy.filter import GenAIAttributeFilter

_MAX_SHAPES = 1024
_UNSET = StatusCode.UNSET
_FIELDS = attrgetter(
    "_name",
    "_context",
    "_parent",
    "_kind._value_",
    "_start_time",
    "_end_time",
    "_instrumentation_scope._name",
    "_attributes._dict",
)
_UNUSUAL = attrgetter(
    "_events._dq",
    "_events.dropped",
    "_links._dq",
    "_links.dropped",
    "_attributes.dropped",
    "_status._description",
)


class _Shape(NamedTuple):
    columns: list[Column]
    is_genai: bool
    is_foreign: bool
    error_keys: tuple[str, ...]


class CachedEncoder:
    def __init__(self, attribute_filter: GenAIAttributeFilter, encoder: AttributeEncoder) -> None:
        self._filter, self._encoder = attribute_filter, encoder
        self._forget(None)

    def encode(self, span: ReadableSpan) -> bytes | None:
        """None if the span is not plain."""
        try:
            name, context, parent, kind, start, end, scope, attributes = _FIELDS(span)
            if any(_UNUSUAL(span)) or span._status._status_code is not _UNSET or context.trace_state:
                return None
            if type(start) is not int or not 0 <= start < INT64_END:
                return None
            if end is not None and (type(end) is not int or not 0 <= end < INT64_END):
                return None
            if (secrets := masking.secrets()) is not self._secrets or self._encoder.cached > MAX_CACHED_PAIRS:
                self._forget(secrets)
            values = attributes.values()
            key = (scope, *attributes, *map(type, values))
            shape = self._shapes.get(key) or self._new_shape(key, span)
            if shape is None or (shape.is_foreign and not unknown.is_short_name(name)):
                return None
            if not shape.is_genai:
                if self._filter.is_genai_scope(scope):  # It has shown a marker since.
                    self._shapes.pop(key, None)
                    return None
                if failed_traces.contains(context.trace_id):
                    return None
                if shape.error_keys and any(
                    failed_errors.is_quoted_in(attributes.get(x)) for x in shape.error_keys
                ):
                    return None
            fields = b"".join(map(getitem, shape.columns, values))
            return plain_span(
                context, parent, self._names.get(name) or self._name(name), kind, start, end, fields
            )
        # Another class of span, a value that cannot be a key, or a change by another thread.
        except (AttributeError, TypeError, RuntimeError):
            return None

    def _new_shape(self, key: tuple[Any, ...], span: ReadableSpan) -> _Shape | None:
        keys, types = key[1 : len(key) // 2 + 1], key[len(key) // 2 + 1 :]
        found = self._filter.screens(span, keys)
        if found is None or not set(keys).isdisjoint(LOCAL_NAME_ATTRIBUTES):
            return None
        is_genai, is_foreign, error_keys, screens = found
        if len(self._shapes) >= _MAX_SHAPES:
            self._forget(self._secrets)
        columns = [
            self._columns.setdefault(
                (name, kind, is_genai, is_foreign), Column(SPAN_ATTRIBUTE, name, self._encoder, screen)
            )
            for name, kind, screen in zip(keys, types, screens, strict=True)
        ]
        shape = self._shapes[key] = _Shape(columns, is_genai, is_foreign, error_keys)
        return shape

    def _name(self, name: str) -> bytes:
        field = nested(5, self._encoder.text(masking.mask_more(name)))
        if name.isascii() and len(name) < 256:
            self._names[name] = field
            self._encoder.cached += 1
        return field

    def _forget(self, secrets: object) -> None:
        self._shapes: dict[tuple[Any, ...], _Shape] = {}
        self._columns: dict[tuple[str, type, bool, bool], Column] = {}
        self._names: dict[str, bytes] = {}
        self._secrets, self._encoder.cached = secrets, 0
