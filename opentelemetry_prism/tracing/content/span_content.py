"""Content on spans, in the conventions' attributes, under the standard switch."""

import json

from opentelemetry_prism import conventions as c
from opentelemetry_prism.privacy.snapshots import as_text, snapshot
from opentelemetry_prism.tracing.content import Kind, messages
from opentelemetry_prism.tracing.scopes import Scope

_TEXTS = {Kind.ARGUMENTS: c.TOOL_ARGUMENTS, Kind.RESULT: c.TOOL_RESULT, Kind.DESCRIPTION: c.TOOL_DESCRIPTION}


def consume(scope: Scope, kind: Kind, value: object) -> None:
    if not scope.span.is_recording():
        return
    match kind:
        case Kind.MESSAGES:
            key, value = c.INPUT_MESSAGES, messages.normalised(value, "user")
        case Kind.REPLY:
            key, value = c.OUTPUT_MESSAGES, messages.normalised(value, "assistant")
        case Kind.INPUT:
            key, value = c.INPUT_MESSAGES, messages.normalised(as_text(value), "user")
        case Kind.OUTPUT:
            answer = {"role": "assistant", "content": as_text(value), "finish_reason": "stop"}
            key, value = c.OUTPUT_MESSAGES, messages.normalised(answer, "assistant")
        case Kind.SYSTEM:
            key, value = c.SYSTEM_INSTRUCTIONS, messages.parts(value)
        case Kind.TOOLS:
            key = c.TOOL_DEFINITIONS
        case Kind.STOP:
            sequences = value if isinstance(value, list | tuple) else [value]
            scope.span.set_attribute(c.REQUEST_STOP_SEQUENCES, [as_text(each) for each in sequences])
            return
        case Kind.ARGUMENTS | Kind.RESULT | Kind.DESCRIPTION:
            scope.span.set_attribute(_TEXTS[kind], as_text(value))
            return
        case _:
            return
    scope.span.set_attribute(key, json.dumps(snapshot(value), ensure_ascii=False))
