"""A stored span, cut down to what a timeline needs. Every text in a row has been cleaned."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, message_factory
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from opentelemetry_prism import conventions as c
from opentelemetry_prism.model.dialects import OPERATION_KEYS, TOKEN_KEYS, Kind, count, text
from opentelemetry_prism.model.records import known
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.privacy.labels import clean_code, clean_id, clean_label

# The end of a span that has none yet.
OPEN = 2**63 - 1
REQUEST, REPLY = "request", "reply"
NESTED, RETRY = ("nested",), ("retry",)
_REMOVED_AGENT, _REMOVED_GROUP = "Removed agent", "Removed group"

_MESSAGES = {c.MESSAGE_REQUEST_SPAN: REQUEST, c.MESSAGE_REPLY_SPAN: REPLY}
_STAND_IN = re.compile("[0-9a-f]{12}")
_STATUS_KEYS = (c.ERROR_TYPE, c.TOOL_STATUS, c.RUN_STATUS)
_SHAPE_KEYS = (*OPERATION_KEYS, *_STATUS_KEYS, c.UNTIMED)
_RUN_TOKEN_KEYS = ((c.RUN_INPUT_TOKENS,), (c.RUN_OUTPUT_TOKENS,), (c.RUN_CACHE_READ_TOKENS,))
_ERROR = trace_pb2.Status.STATUS_CODE_ERROR

Tokens = tuple[int | None, int | None, int | None]


class Row(NamedTuple):
    """`key`, `parent` and `run` are hashes of ids within a trace, and 0 is none.

    `name` is a lane's id for an agent, a delegation and a request, and otherwise the tool's or model's name.
    Only plain values may be here, since the index stores rows.
    """

    key: int
    parent: int
    run: int
    ids: bytes
    start: int
    end: int
    kind: str
    name: str
    status: str
    error: str | None
    embeds: bool
    # Input, output and cached.
    tokens: Tokens | None = None
    # An agent's run id, label, group and whether its tokens are its own. A message's sender and length.
    # A model call's are NESTED if it is in another's reply, and RETRY if it names its first attempt.
    facts: tuple[Any, ...] = ()


def _bare_span_class() -> Any:
    """OTLP's Span with its attributes left as bytes. They repeat, so each is decoded once."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="prism/bare.proto", package="prism", syntax="proto3")
    file.message_type.add(name="Status").field.add(name="code", number=3, type=field.TYPE_INT32)
    fields = file.message_type.add(name="Span").field
    for name, number in (("trace_id", 1), ("span_id", 2), ("parent_span_id", 4)):
        fields.add(name=name, number=number, type=field.TYPE_BYTES)
    fields.add(name="name", number=5, type=field.TYPE_STRING)
    fields.add(name="start", number=7, type=field.TYPE_FIXED64)
    fields.add(name="end", number=8, type=field.TYPE_FIXED64)
    fields.add(name="attributes", number=9, type=field.TYPE_BYTES, label=field.LABEL_REPEATED)
    fields.add(name="status", number=15, type=field.TYPE_MESSAGE, type_name=".prism.Status")
    return message_factory.GetMessages([file])["prism.Span"]


_parse = _bare_span_class().FromString


def read_row(payload: bytes, names: Mapping[str, str], *, ended: bool = True) -> Row:
    """`names` has the names behind stand-ins."""
    span = _parse(payload)
    attributes = dict(map(_pair, span.attributes))
    get, trace_id, span_id, parent_id = attributes.get, span.trace_id, span.span_id, span.parent_span_id
    kind, name, status, error, embeds, untimed = _shape(span.name, span.status.code, *map(get, _SHAPE_KEYS))
    trace, start = int.from_bytes(trace_id, "big"), span.start
    run_id = get(c.RUN_ID)
    tokens = None
    facts: tuple[Any, ...] = ()
    if kind == "model":
        tokens = _tokens(attributes)
        first = get(c.FIRST_ATTEMPT)
        facts = NESTED if get(c.CALL_NESTED) is True else RETRY if first else ()
        if first and first == parent_id.hex():  # It is that attempt's child only to share its trace.
            parent_id = b""
    elif kind == "agent":
        own = _tokens(attributes, _RUN_TOKEN_KEYS)
        tokens, name = own or _tokens(attributes), _agent_lane(name, attributes)
        group = text(attributes, c.AGENT_GROUP) if c.AGENT_GROUP in attributes else None
        label = _local(text(attributes, c.AGENT_LABEL), names) if c.AGENT_LABEL in attributes else None
        room = group and f"group:{_unless_session(_local(group, names), attributes) or _REMOVED_GROUP}"
        facts = (clean_id(run_id), _unless_session(label, attributes), room, own is not None)
    elif kind == "delegation":
        name = _agent_lane(name, attributes)
    elif kind in (REQUEST, REPLY):
        sender, name = (_party(key, attributes, names) for key in (c.MESSAGE_SENDER, c.MESSAGE_RECIPIENT))
        facts = (sender, count(attributes, c.MESSAGE_LENGTH))
    if error is None and status == c.FAILED:  # Other libraries name the exception in an event.
        error = clean_code(_raised(payload))
    return Row(
        hash((trace, int.from_bytes(span_id, "big"))),
        hash((trace, int.from_bytes(parent_id, "big"))) if parent_id else 0,
        hash((trace, int.from_bytes(run_id.encode(), "big"), 0)) if type(run_id) is str else 0,
        trace_id + span_id,
        start,
        (start if untimed else max(span.end, start)) if ended else OPEN,
        kind,
        name,
        status if ended else "running",
        error,
        embeds,
        tokens,
        facts,
    )


@functools.lru_cache(maxsize=8192)
def _pair(encoded: bytes) -> tuple[str, object]:
    pair = KeyValue.FromString(encoded)
    value = pair.value
    kind = value.WhichOneof("value")
    return pair.key, None if kind in (None, "array_value", "kvlist_value") else getattr(value, kind or "")


@functools.lru_cache(maxsize=4096)
def _shape(span_name: str, code: int, *values: object) -> tuple[str, str, str, str | None, bool, bool]:
    attributes = known(**dict(zip(_SHAPE_KEYS, values, strict=True)))
    span = Span("", "", None, span_name, 0, 0, attributes, failed=code == _ERROR)
    operation = span.operation
    # Another library may name an agent or a tool only in the span's name.
    named = operation.name or span_name.removeprefix(operation.verb or c.DELEGATE_SPAN)
    name = clean_label(named) or (c.OTHER if operation.kind is Kind.TOOL else "")
    kind = _MESSAGES.get(span_name, operation.kind.value)
    embeds, untimed = operation.verb == c.EMBEDDINGS, span.duration_ns is None
    return kind, name, span.status, clean_code(span.error_type), embeds, untimed


def _tokens(attributes: Mapping[str, object], keys: Sequence[tuple[str, ...]] = TOKEN_KEYS) -> Tokens | None:
    if attributes.keys().isdisjoint(keys[0] + keys[1]):
        return None
    given, made, cached = (
        count(attributes, *keys[0]),
        count(attributes, *keys[1]),
        count(attributes, *keys[2]),
    )
    return None if given is None and made is None else (given, made, cached)


def _raised(payload: bytes) -> str | None:
    pairs = (
        pair for event in reversed(trace_pb2.Span.FromString(payload).events) for pair in event.attributes
    )
    return next((pair.value.string_value for pair in pairs if pair.key == "exception.type"), None)


_clean = functools.lru_cache(maxsize=1024)(clean_label)


def _local(value: str | None, names: Mapping[str, str]) -> str | None:
    """None for a stand-in whose name is not on this host."""
    if value is None or (value not in names and _STAND_IN.fullmatch(value)):
        return None
    return _clean(names.get(value, value)) or None


def _unless_session(name: str | None, attributes: Mapping[str, object]) -> str | None:
    session = attributes.get(c.CONVERSATION_ID)
    return None if type(session) is str and name in (session, len(session) > 79 and _clean(session)) else name


def _agent_lane(name: str | None, attributes: Mapping[str, object]) -> str:
    return f"agent:{_unless_session(name, attributes) or _REMOVED_AGENT}"


def _party(key: str, attributes: Mapping[str, object], names: Mapping[str, str]) -> str:
    if key not in attributes and (remote := text(attributes, c.MESSAGE_REMOTE)):
        return f"remote:{_unless_session(_local(remote, names), attributes) or _REMOVED_AGENT}"
    return _agent_lane(_clean(text(attributes, key) or ""), attributes)
