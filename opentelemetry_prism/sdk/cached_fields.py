"""Filtering and encoding as one memoised step for each key and value: one seen before costs one look-up."""

from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

from opentelemetry.sdk.trace import ReadableSpan

from opentelemetry_prism.conventions import LOCAL_NAME_ATTRIBUTES
from opentelemetry_prism.journal.attributes import MAX_CACHED_PAIRS, AttributeEncoder, Column
from opentelemetry_prism.journal.encoding import SPAN_ATTRIBUTE, TIGHT_VALUE_BYTES
from opentelemetry_prism.journal.wire import nested
from opentelemetry_prism.privacy import masking
from opentelemetry_prism.privacy.filter import GenAIAttributeFilter

_MAX_SHAPES = 1024
# No release of the SDK changes a value of these types, if a tuple holds only text.
_PLAIN = frozenset((str, int, float, bool, tuple))


class Shape(NamedTuple):
    """For one series of keys, and the types of their values."""

    columns: list[Column]
    is_genai: bool
    is_foreign: bool
    error_keys: tuple[str, ...]


class CachedFields:
    def __init__(self, attribute_filter: GenAIAttributeFilter, encoder: AttributeEncoder) -> None:
        self._filter, self._encoder = attribute_filter, encoder
        self._forget(None)

    def refresh(self) -> object:
        """Call it before each span. What was encoded holds for as long as the answer is the same object."""
        secrets = masking.secrets()
        if secrets is not self._secrets or self._encoder.cached > MAX_CACHED_PAIRS:
            self._forget(secrets)
        return secrets

    def new_name(self, name: str) -> bytes:
        field = nested(5, self._encoder.text(masking.mask_more(name)))
        if name.isascii() and len(name) < 256:
            self.names[name] = field
            self._encoder.cached += 1
        return field

    def _new_shape(self, key: tuple[Any, ...], span: ReadableSpan) -> Shape | None:
        """`key` has the attributes' keys, their values' types, and perhaps the scope's name."""
        count = len(key) // 2
        keys, types = key[:count], key[count : 2 * count]
        found = self._filter.screens(span, keys) if self._takes(keys, types) else None
        if found is None or not set(keys).isdisjoint(LOCAL_NAME_ATTRIBUTES):
            return None
        is_genai, is_foreign, error_keys, screens = found
        if len(self._shapes) >= _MAX_SHAPES:
            self._forget(self._secrets)
        columns = [
            self._columns.setdefault((name, kind, is_genai, is_foreign), self._new_column(name, kind, screen))
            for name, kind, screen in zip(keys, types, screens, strict=True)
        ]
        shape = self._shapes[key] = Shape(columns, is_genai, is_foreign, error_keys)
        return shape

    def _takes(self, keys: tuple[Any, ...], types: tuple[type, ...]) -> bool:
        raise NotImplementedError

    def _new_column(self, key: str, kind: type, screen: Callable[[Any], Any]) -> Column:
        return Column(SPAN_ATTRIBUTE, key, self._encoder, screen)

    def _forget(self, secrets: object) -> None:
        self._shapes: dict[tuple[Any, ...], Shape] = {}
        self._columns: dict[tuple[str, type, bool, bool], Column] = {}
        self.names: dict[str, bytes] = {}
        self._secrets, self._encoder.cached = secrets, 0


class NotPlainError(TypeError):
    """The SDK would change a value, or the encoder would have to."""


class OwnFields(CachedFields):
    """For our own scope, whose every key is filtered alone. `model` is any span of it."""

    def __init__(self, attribute_filter: GenAIAttributeFilter, model: ReadableSpan) -> None:
        super().__init__(attribute_filter, AttributeEncoder(_refuse, TIGHT_VALUE_BYTES))
        self._model = model

    def encode(self, attributes: dict[str, Any]) -> bytes:
        """Raises TypeError unless they are plain."""
        values = attributes.values()
        key = (*attributes, *map(type, values))
        shape = self._shapes.get(key) or self._new_shape(key, self._model)
        if shape is None:
            raise NotPlainError
        return b"".join(map(getitem, shape[0], values))

    def _takes(self, keys: tuple[Any, ...], types: tuple[type, ...]) -> bool:
        return all(type(name) is str and name for name in keys) and _PLAIN.issuperset(types)

    def _new_column(self, key: str, kind: type, screen: Callable[[Any], Any]) -> Column:
        return super()._new_column(key, kind, partial(_only_text, screen) if kind is tuple else screen)


def _only_text(screen: Callable[[Any], Any], items: tuple[object, ...]) -> Any:
    if any(type(item) is not str for item in items):
        raise NotPlainError
    return screen(items)


def _refuse(reason: str) -> None:
    raise NotPlainError
