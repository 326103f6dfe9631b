"""Claude Code's transcripts. They hold the same messages as its stream."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from opentelemetry_prism.agent_clis import claude_usage
from opentelemetry_prism.agent_clis.claude import ClaudeReader
from opentelemetry_prism.agent_clis.frames import Frame, word
from opentelemetry_prism.agent_clis.reader import SessionReader
from opentelemetry_prism.agent_clis.work import Call
from opentelemetry_prism.trajectories.values import table, tables

_ROWS_WITHOUT_SESSION = ("file-history-snapshot", "summary")


class ClaudeSessionReader(SessionReader, ClaudeReader):
    @staticmethod
    def recognises(frame: Frame) -> bool:
        is_row = "sessionId" in frame or frame.get("type") in _ROWS_WITHOUT_SESSION
        return is_row and ClaudeReader.recognises(frame)

    @staticmethod
    def subagent_files(path: Path) -> Iterable[Path]:
        return (path.parent / path.stem / "subagents").rglob("agent-*.jsonl")

    def opens_another_run(self, frame: Frame) -> bool:
        """A resumed session's file may begin with the rows of the session before it."""
        return self.distinct and "uuid" in frame and word(frame.get("sessionId")) not in (None, self.session)

    def read(self, frame: Frame) -> None:
        message = table(frame.get("message"))
        if frame.get("type") == "assistant":
            self._read_late_block(message)
        if not self.distinct:
            self.session = word(frame.get("sessionId")) or self.session
        super().read(frame)
        if agent := word(table(frame.get("data")).get("agentId")):
            self.note_launch(agent, word(frame.get("parentToolUseID")))
        elif agent := word(table(frame.get("toolUseResult")).get("agentId")):
            for block in tables(message.get("content")):
                self.note_launch(agent, word(block.get("tool_use_id")))

    def _read_late_block(self, message: Frame) -> None:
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
            tokens=claude_usage.tokens(usage),
            turn=turn,
            details=claude_usage.details(usage),
        )
        if not message.get("stop_reason"):
            call.least_output, call.tokens = call.tokens.output, replace(call.tokens, output=None)
        self.done.append(call)
