"""Claude Code's transcripts. They hold the same messages as its stream."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from opentelemetry_prism.agent_clis import claude_usage
from opentelemetry_prism.agent_clis.claude import ClaudeReader
from opentelemetry_prism.agent_clis.frames import Frame, word
from opentelemetry_prism.agent_clis.reader import SessionReader
from opentelemetry_prism.agent_clis.work import Call
from opentelemetry_prism.trajectories.values import table, tables

_ROWS_WITHOUT_SESSION = ("file-history-snapshot", "summary")
_MESSAGES = ("user", "assistant")
_TAIL_BYTES = 1 << 20
_MAX_COPIED = 100


class ClaudeSessionReader(SessionReader, ClaudeReader):
    """A resumed session's file may begin with the rows of the session before it, under that one's id."""

    _transcript = True
    _last_session: str | None = None

    @staticmethod
    def recognises(frame: Frame) -> bool:
        is_row = "sessionId" in frame or frame.get("type") in _ROWS_WITHOUT_SESSION
        return is_row and ClaudeReader.recognises(frame)

    @staticmethod
    def subagent_files(path: Path) -> Iterable[Path]:
        return (path.parent / path.stem / "subagents").rglob("agent-*.jsonl")

    def look_ahead(self, path: Path) -> None:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
            lines = file.read(_TAIL_BYTES).splitlines()
        self._last_session = next(filter(None, map(_session_of_message, reversed(lines))), None)

    def identity(self, frame: Frame) -> object:
        """A copied reply does not make it the run that it was copied from."""
        is_copy = frame.get("type") == "assistant" and self._last_session not in (
            None,
            frame.get("sessionId"),
        )
        return [frame, self._last_session] if is_copy else frame

    def read(self, frame: Frame) -> None:
        stated, data = word(frame.get("sessionId")), table(frame.get("data"))
        if not self.distinct:
            self.session = self._last_session or stated or self.session
        if stated and stated != self.session and len(self.copied) < _MAX_COPIED:
            self.copied.add(stated)
        self._read_row(frame)
        if launcher := word(frame.get("parentToolUseID")):
            self.note_launch(word(data.get("agentId")), launcher)
            if (row := table(data.get("message"))).get("type") in _MESSAGES:
                self._read_progress(row, launcher)

    def _read_progress(self, row: Frame, launcher: str) -> None:
        """The lead's file repeats a subagent's rows, and may be the only one that has them."""
        if (tool := self._tools.get(launcher)) is None:
            self._tools.put(launcher, (self.next_number(), None, True))
        elif launcher in self.open_tools:
            self.launchers.put(tool[0], launcher)
        # With its uuid, it would settle the run's ids, which only the lead's own reply may do.
        self._read_row({key: x for key, x in row.items() if key != "uuid"} | {"parent_tool_use_id": launcher})

    def _read_row(self, row: Frame) -> None:
        message = table(row.get("message"))
        if row.get("type") == "assistant":
            self._read_late_block(message, self._thread(row).parent)
        super().read(row)
        if agent := word(table(row.get("toolUseResult")).get("agentId")):
            for block in tables(message.get("content")):
                self.note_launch(agent, word(block.get("tool_use_id")))

    def _read_late_block(self, message: Frame, parent: int | None) -> None:
        """Another message has come between it and its first block. It may have the fuller counts."""
        turn = self._turns.get(message_id := word(message.get("id")))
        if turn is None or any(each.call and each.call.turn == turn for each in self._threads.values()):
            return
        usage = message.get("usage")
        call = Call(
            number=0,
            name=word(message.get("model")),
            start=None,
            end=self.now,
            id=message_id,
            parent=parent,
            tokens=claude_usage.tokens(usage),
            turn=turn,
            details=claude_usage.details(usage),
        )
        if not message.get("stop_reason"):
            call.least_output, call.tokens = call.tokens.output, replace(call.tokens, output=None)
        self.done.append(call)


def _session_of_message(line: bytes) -> str | None:
    """Other rows, such as a hook's progress, may keep the id of the session before."""
    with suppress(ValueError, RecursionError):
        row = table(json.loads(line))
        return word(row.get("sessionId")) if row.get("type") in _MESSAGES else None
    return None
