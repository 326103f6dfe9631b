"""How much one request may hold. Its size says little: two bytes can be a message that takes 200 to hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

MAX_BODY_BYTES = 32 << 20
MAX_SPANS = 50_000
MAX_FIELDS = 2_000_000
MAX_EVENTS_AND_LINKS = 100_000
MAX_ATTRIBUTES = 500_000
MAX_ATTRIBUTES_OF_ONE = 50_000


class _Limit(NamedTuple):
    most: int
    of: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise TooManyError(f"{self.most:,} {self.of}")


_FIELDS = _Limit(MAX_FIELDS, "fields")
_OF_ONE = _Limit(MAX_ATTRIBUTES_OF_ONE, "attributes in one list")
# By the name of a list, the limit on all such lists together.
_LIMITS = {
    "resource_spans": _Limit(MAX_SPANS, "resources"),
    "scope_spans": _Limit(MAX_SPANS, "scopes"),
    "spans": _Limit(MAX_SPANS, "spans"),
    **dict.fromkeys(("events", "links"), _Limit(MAX_EVENTS_AND_LINKS, "events and links")),
    "attributes": _Limit(MAX_ATTRIBUTES, "attributes"),
}
_JSON_NAMES = {"resource_spans": "resourceSpans", "scope_spans": "scopeSpans"}

# Protobuf's parser holds this many messages in under 100 MB.
_SAFE_TO_PARSE = 400_000
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_NOT_TAGS_OF_MESSAGES = bytes(byte for byte in range(256) if byte & 7 != _SIZED)
_CHUNK = 1 << 18


class TooManyError(Exception):
    """Its text is the limit."""


def check_protobuf(body: bytes) -> None:
    """Before it is parsed. Only a body that may have very many messages is read through."""
    if len(body) > _SAFE_TO_PARSE and len(body.translate(None, _NOT_TAGS_OF_MESSAGES)) > _SAFE_TO_PARSE:
        try:
            _count_fields(body, 0, len(body), _REQUEST, Counter(), 0)
        except IndexError:
            raise DecodeError from None


def check_json(text: str) -> None:
    """Before it is parsed. Each member and each item comes after a comma or an opening bracket."""
    if len(text) <= MAX_FIELDS or sum(map(text.count, ",{[")) <= MAX_FIELDS:
        return
    text = text.replace("\\\\", "").replace('\\"', "")
    fields = quotes = 0
    for at in range(0, len(text), _CHUNK):
        parts = text[at : at + _CHUNK].split('"')
        outside_strings = "".join(parts[quotes % 2 :: 2])
        quotes += len(parts) - 1
        fields += sum(map(outside_strings.count, ",{["))
        _FIELDS.check(fields)


def check_request(request: ExportTraceServiceRequest) -> None:
    _check_lists(request, lambda parents, name: map(attrgetter(name), parents))


def check_document(document: object) -> None:
    """What has the wrong type is left for the reader to name."""

    def fields(parents: Iterable[object], name: str) -> Iterator[object]:
        key, kind = _JSON_NAMES.get(name, name), list if name in _LIMITS else dict
        return (x for node in parents if isinstance(node, dict) and isinstance(x := node.get(key), kind))

    _check_lists(document, fields)


def _check_lists(request: object, fields: Callable[[Iterable[Any], str], Iterable[Any]]) -> None:
    """`fields` gives the field of that name of each parent."""
    counts: Counter[_Limit] = Counter()

    def items(parents: Iterable[object], name: str) -> list[object]:
        lists, limit = list(filter(None, fields(parents, name))), _LIMITS[name]
        counts[limit] += sum(map(len, lists))
        limit.check(counts[limit])
        return list(chain.from_iterable(lists))

    resources = items([request], "resource_spans")
    scopes = items(resources, "scope_spans")
    spans = items(scopes, "spans")
    others = (
        fields(resources, "resource"),
        fields(scopes, "scope"),
        items(spans, "events"),
        items(spans, "links"),
    )
    sizes = [len(found) for parents in (spans, *others) for found in fields(parents, "attributes")]
    _LIMITS["attributes"].check(sum(sizes))
    _OF_ONE.check(max(sizes, default=0))


class _Layout:
    """By tag, the layout and the limit of each of a message's fields that is a message too."""

    def __init__(self, descriptor: Any, known: dict[str, "_Layout"]) -> None:
        known[descriptor.full_name] = self
        self.inner: dict[int, tuple[_Layout, _Limit | None]] = {
            field.number << 3 | _SIZED: (
                known.get(inner.full_name) or _Layout(inner, known),
                _LIMITS.get(field.name),
            )
            for field in descriptor.fields
            if (inner := field.message_type)
        }


_REQUEST = _Layout(ExportTraceServiceRequest.DESCRIPTOR, {})


def _count_fields(
    body: bytes, at: int, end: int, layout: _Layout, counts: Counter[_Limit], fields: int
) -> int:
    """Returns `fields`, with those between `at` and `end` added."""
    while at < end:
        if (fields := fields + 1) > MAX_FIELDS:
            _FIELDS.check(fields)
        tag, at = (body[at], at + 1) if body[at] < 128 else _varint(body, at)
        if (wire_type := tag & 7) == _SIZED:
            size, at = (body[at], at + 1) if body[at] < 128 else _varint(body, at)
            if found := layout.inner.get(tag):
                inner, limit = found
                if limit:
                    counts[limit] += 1
                    limit.check(counts[limit])
                if size:
                    fields = _count_fields(body, at, at + size, inner, counts, fields)
            at += size
        elif wire_type == _VARINT:
            _, at = _varint(body, at)
        elif wire_type in _FIXED_BYTES:
            at += _FIXED_BYTES[wire_type]
        else:  # Groups, which proto3 does not have.
            raise DecodeError
    if at > end:
        raise DecodeError
    return fields


def _varint(body: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for shift in range(0, 70, 7):
        value |= (body[at] & 127) << shift
        at += 1
        if body[at - 1] < 128:
            return value, at
    raise DecodeError
