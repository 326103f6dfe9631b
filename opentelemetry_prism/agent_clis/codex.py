"""`codex exec --json`. Its frames are snapshots of items, and it does not delimit model calls."""

import json
import re
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis import codex_offers
from opentelemetry_prism.agent_clis.frames import Frame, count, string, word
from opentelemetry_prism.agent_clis.notes import Notes
from opentelemetry_prism.agent_clis.reader import Reader, Recent
from opentelemetry_prism.agent_clis.work import Ending
from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.usage import Tokens
from opentelemetry_prism.trajectories.values import table

_ITEM_FRAMES = ("item.started", "item.updated", "item.completed")
_FRAMES = ("thread.started", "turn.started", "turn.completed", "turn.failed", *_ITEM_FRAMES)
# The field that holds each tool's arguments.
_ARGUMENTS = {
    "command_execution": "command",
    "file_change": "changes",
    "mcp_tool_call": "arguments",
    "web_search": "query",
    "todo_list": "items",
}
# A search's other fields may hold its results.
_SEARCH_FIELDS = ("type", "query", "queries", "url", "pattern")
_USAGE_KEYS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_EXIT_CODE = re.compile(r"-?\d{1,10}")


class CodexReader(Reader):
    """Never `distinct`: item ids restart, so a resumed run may differ from the last in its usage alone."""

    backend = "codex"

    def __init__(self, notes: Notes, cwd: Path) -> None:
        super().__init__(notes, cwd)
        self._counts: Counter[str] = Counter()
        self.dispositions = self._counts
        # By an item's id: its type and its disposition.
        self._items: Recent[tuple[str | None, str]] = Recent()
        self._began = False
        # The last error frame's. It may be only a warning, so it counts if the turn does not complete.
        self._last_error: object = None
        notes.names("tools", codex_offers.BASELINE_TOOLS)
        notes.names("skills_available", codex_offers.skills_available(cwd))

    @staticmethod
    def recognises(frame: Frame) -> bool:
        return frame.get("type") in _FRAMES

    def opens_another_run(self, frame: Frame) -> bool:
        return frame.get("type") == "thread.started" and self._began

    def read(self, frame: Frame) -> None:
        kind = frame.get("type")
        self._began = self._began or (kind in _FRAMES and kind != "thread.started")
        if kind in _ITEM_FRAMES and (item := table(frame.get("item"))):
            self._read_item(item, completed=kind == "item.completed")
        elif kind == "thread.started":
            self.session = word(frame.get("thread_id"))
        elif kind == "turn.started":
            self.ending = self._last_error = None
        elif kind == "error":
            self._last_error = frame.get("message")
        elif kind == "turn.completed":  # Its usage is the thread's so far, so the last one stands.
            given, made, read, written = (count(table(frame.get("usage")).get(key)) for key in _USAGE_KEYS)
            self.ending = Ending(status=c.SUCCEEDED, at=self.now, tokens=Tokens(given, made, read, written))
        elif kind == "turn.failed":
            stated = table(frame.get("error")).get("message") or string(frame.get("error"))
            error_type, message = _failure(stated or self._last_error)
            self.ending = Ending(status=c.FAILED, at=self.now, error_type=error_type)
            self.notes.text("error", message)

    def close(self) -> Ending:
        if self.ending is None:
            self.notes.text("error", _failure(self._last_error)[1])
        return super().close()

    def _read_item(self, item: Frame, *, completed: bool) -> None:
        item_id = word(item.get("id"))
        key = item_id or object()
        kind, before = self._items.get(key) or (None, None)
        if before is None and key in self.open_tools:  # It has run for longer than ids are remembered.
            before = "stored"
        kind = kind or word(item.get("type"))
        if kind == "reasoning" or item.get("type") == "reasoning":
            disposition = before if before and kind != "reasoning" else "excluded"
        elif kind in _ARGUMENTS:
            self._read_tool(item, kind, key, first=before is None, completed=completed)
            disposition = "stored"
        elif kind != "agent_message":
            said = item.get("message") if kind == "error" else word(item.get("status"))
            self.notes.step(format.UNSUPPORTED_ITEM, said, tool=kind, tool_id=item_id, key=key)
            disposition = "unsupported"
        elif (text := string(item.get("text"))).strip():
            self.notes.step(format.ASSISTANT_MESSAGE, text, key=key)
            self.notes.text("output", text)
            disposition = "stored"
        else:
            if before is None:
                self.notes.hold_place(key)
            disposition = before or "empty"
        if item_id:
            self._items.put(item_id, (kind, disposition))
            if disposition != before:
                self._counts[disposition] += 1
                if before:
                    self._counts[before] -= 1
                self.notes.item(item_id, kind, disposition)

    def _read_tool(self, item: Frame, kind: str, key: Hashable, *, first: bool, completed: bool) -> None:
        item_id, name, arguments = word(item.get("id")), kind, item.get(_ARGUMENTS[kind])
        if kind == "mcp_tool_call":
            name = ".".join(filter(None, (word(item.get("server")), word(item.get("tool"))))) or kind
        if first:
            self.begin_tool(key, name, item_id)
        elif key in self.open_tools:
            name = self.open_tools[key].name or name
        if first or (arguments and kind != "todo_list"):  # A plan's later states are its result.
            self.notes.step(format.TOOL_CALL, arguments, tool=name, tool_id=item_id, key=key)
        if first:
            self.notes.hold_place((key, format.TOOL_RESULT))
        if kind == "command_execution":
            self.notes.names("skills_triggered", codex_offers.skills_read_by(string(arguments)))
        if completed:
            status, code = _status(item), str(item.get("exit_code"))
            self.end_tool(key, status)
            self.notes.step(
                format.TOOL_RESULT,
                _result(item, kind),
                tool=name,
                tool_id=item_id,
                key=(key, format.TOOL_RESULT),
                status=status,
                exit_code=int(code) if _EXIT_CODE.fullmatch(code) else None,
            )


def _failure(message: object) -> tuple[str, object]:
    """An error's type and its text. The API's own error comes as the JSON of its reply."""
    with suppress(ValueError, RecursionError):
        error = table(table(json.loads(string(message))).get("error"))
        return word(error.get("type")) or c.UNKNOWN_ERROR, error.get("message") or message
    return c.UNKNOWN_ERROR, message


def _status(item: Frame) -> str:
    if item.get("status") == "declined":
        return c.BLOCKED
    # A command that a signal ended has a negative code.
    exited_badly = item.get("exit_code") not in (None, 0, "0")
    return c.ERROR if exited_badly or item.get("status") == "failed" or item.get("error") else c.FINISHED


def _result(item: Frame, kind: str) -> object:
    match kind:
        case "command_execution":
            return item.get("aggregated_output")
        case "mcp_tool_call":
            return table(item.get("error")).get("message") or item.get("result")
        case "web_search":
            action = table(item.get("action"))
            return {key: action[key] for key in _SEARCH_FIELDS if key in action} or None
        case "todo_list":
            return item.get("items")
    return item.get("status")
