"""A record as any writer left it, brought to the types that the format promises. What cannot be is absent."""

import hashlib
import json
import math
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.budget import NAME_LISTS
from opentelemetry_prism.trajectories.format import Record
from opentelemetry_prism.trajectories.values import count, number

MADE_UP_ID = "line-"

_MAX_DEPTH = 32

Reader = Callable[[Any], Any]


def clean(record: Mapping[str, Any]) -> Record:
    """Fields that the format does not know are kept."""
    cleaned: Record = _RECORD(record)
    usage = cleaned.get("run_usage", {})
    for priced in (usage, *cleaned.get("turns", ())):
        if cost(priced) is None:
            priced.pop("cost_usd", None)
    return cleaned


def run_id(record: Mapping[str, Any], line: bytes) -> str:
    """A record with no id gets one from its line, which pruning and mirroring leave as it is."""
    return label(record.get("run_id")) or MADE_UP_ID + hashlib.sha256(line.strip()).hexdigest()[:16]


def label(value: object) -> str | None:
    """With no lone surrogate, which no URL or command line could give back."""
    if isinstance(value, str):
        return (value if value.isascii() else value.encode(errors="replace").decode()).strip() or None
    return None if (whole := count(value)) is None else str(whole)


def cost(usage: Mapping[str, Any]) -> float | None:
    """Older writers put 0 where they knew no price."""
    amount = number(usage.get("cost_usd"))
    return None if not amount and usage.get("cost_source") in ("unknown-price", "no-usage") else amount


def text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value or None
    return json.dumps(_plain(value), ensure_ascii=False)


def _label_or_number(value: object) -> str | int | None:
    return label(value) if isinstance(value, str) else count(value)


def _exit_code(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 2**53 else count(value)


def _flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


def _plain(value: object, depth: int = 0) -> object:
    """What every JSON parser takes: no NaN, and no deep nesting."""
    if isinstance(value, dict | list) and depth == _MAX_DEPTH:
        return None
    if isinstance(value, dict):
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, depth + 1) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _object(**readers: Reader) -> Reader:
    def read(value: object) -> Record | None:
        if not isinstance(value, dict):
            return None
        return format.known({key: readers.get(key, _plain)(item) for key, item in value.items()})

    return read


def _list(reader: Reader) -> Reader:
    return lambda value: (list(filter(None, map(reader, value))) or None) if isinstance(value, list) else None


_USAGE: dict[str, Reader] = {**dict.fromkeys(format.TOKENS, count), "cost_usd": number, "cost_source": label}
_SUBAGENT = _object(id=count, name=label, tool_id=label, parent=count)
_STEP_COUNTS = _object(**dict.fromkeys(format.STEP_COUNTS, count))
_STEP = _object(
    **dict.fromkeys(("kind", "name", "tool_id", "status"), label),
    content=text,
    turn=count,
    exit_code=_exit_code,
    subagent=_SUBAGENT,
    omitted=_STEP_COUNTS,
)
_RECORD = _object(
    **dict.fromkeys(("ts", "repo", "stage", "agent_role", "backend", "session_id"), label),
    **dict.fromkeys(("run_id", "trace_id", "status", "error_type"), label),
    **dict.fromkeys(("issue", "review_round", "retry_count"), _label_or_number),
    **dict.fromkeys(("user_input", "system_prompt", "output", "error"), text),
    **dict.fromkeys(("truncated", "source_items_truncated"), _flag),
    **dict.fromkeys(NAME_LISTS, _list(label)),
    run_usage=_object(**_USAGE, models=_list(label), turns=count, input_includes_cache=_flag),
    turns=_list(_object(**_USAGE, turn=count, model=label, subagent=_SUBAGENT)),
    steps=_list(_STEP),
    step_counts=_STEP_COUNTS,
    source_items=_list(_object(item_id=label, item_type=label, disposition=label)),
    source_item_counts=_object(**dict.fromkeys(("identified", *format.DISPOSITIONS), count)),
)
