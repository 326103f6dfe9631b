"""The trajectory file's lines: their names, their limits, and how one is written and read."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from opentelemetry_prism.backports import UTC

EVENT = "agent_trajectory"
VERSION = 1
MAX_LINE_BYTES = 200_000
# Other writers' lines may be longer than ours. Past this, a line is not read as a record.
MAX_READ_BYTES = 8 << 20
KEPT_AT_EACH_END = 2000
MAX_NAME_LENGTH = 128

# What the user says about a run, through `attributes=` or flags.
LABELS = ("repo", "issue", "stage", "agent_role", "backend", "session_id", "review_round", "retry_count")
TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_read_tokens", "cache_write_tokens")

TOOL_CALL, TOOL_RESULT = "tool_call", "tool_result"
ASSISTANT_MESSAGE, USER_MESSAGE, UNSUPPORTED_ITEM = "assistant_message", "user_message", "unsupported_item"
# The kind of the step that stands for those which were left out, and what it counts of them.
CUT = "cut"
STEP_COUNTS = ("steps", "tool_calls", "failed")
DISPOSITIONS = ("stored", "unsupported", "excluded", "empty")

Record = dict[str, Any]

ELISION = re.compile(r"\.\.\.\[(\d{1,20}) chars elided\]\.\.\.")
# JSON allows these as they are, but some readers split lines at them.
_BREAKS = re.compile("[\x85\u2028\u2029]")


def elide(text: str, kept: int | None = None) -> str:
    """For text that is already masked. The count covers what an earlier elision took out."""
    kept = kept or KEPT_AT_EACH_END
    if (gone := len(text) - 2 * kept) <= 0:
        return text
    gone += sum(int(found[1]) - len(found[0]) for found in ELISION.finditer(text, kept, len(text) - kept))
    return f"{text[:kept]}...[{max(gone, 0)} chars elided]...{text[-kept:]}"


def encode(value: object) -> bytes:
    """Without the line feed. A lone surrogate is written as JSON's escape for it."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if not text.isascii():
        text = _BREAKS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return text.encode(errors="backslashreplace")


def decode(line: bytes) -> Record | None:
    """None for a bad or torn line, and for a record of another kind."""
    with suppress(ValueError, RecursionError):
        record = json.loads(line)
        if isinstance(record, dict) and record.get("event") == EVENT:
            return record
    return None


def timestamp(when: datetime) -> str:
    return when.astimezone(UTC).isoformat(timespec="milliseconds")


def head(when: datetime | None = None) -> Record:
    """The fields that every line begins with. `when` is the run's end, or else now."""
    return {"ts": timestamp(when or datetime.now(UTC)), "event": EVENT, "version": VERSION}


def known(fields: Record) -> Record:
    """The key of an unknown value is absent."""
    return {key: value for key, value in fields.items() if value is not None}
