"""`gemini --output-format stream-json`. It stamps every frame, and does not delimit model calls."""

import re
from pathlib import Path

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis.chunks import Chunks
from opentelemetry_prism.agent_clis.frames import Frame, count, duration, string, word
from opentelemetry_prism.agent_clis.notes import Notes
from opentelemetry_prism.agent_clis.reader import Reader
from opentelemetry_prism.agent_clis.work import Ending
from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.usage import Tokens
from opentelemetry_prism.trajectories.values import table

# For each type of frame, a key that it has.
_MARKS = {
    "init": "session_id",
    "message": "role",
    "tool_use": "tool_name",
    "tool_result": "tool_id",
    "result": "status",
    "error": "severity",
}
_WEB_SEARCH = "google_web_search"
_TURN_LIMIT = "FatalTurnLimitedError"
_REFUSED = "policy_violation"
# A command that fails is a "success" of its tool. Only if it printed nothing does the output say more.
_EXITED_BADLY = re.compile(r"Command exited with code: (-?\d{1,10})")


class GeminiReader(Reader):
    backend = "gemini"

    def __init__(self, notes: Notes, cwd: Path) -> None:
        super().__init__(notes, cwd)
        self.provider = "gcp.gemini"
        self._text = Chunks()
        self._models: list[str | None] = []
        self._began = False

    @staticmethod
    def recognises(frame: Frame) -> bool:
        return _MARKS.get(string(frame.get("type"))) in frame

    def opens_another_run(self, frame: Frame) -> bool:
        return frame.get("type") == "init" and self._began

    def read(self, frame: Frame) -> None:
        kind = frame.get("type")
        if kind == "init":
            self.session, self.model = word(frame.get("session_id")), word(frame.get("model"))
            return
        self._began = self._began or kind in ("message", "tool_use", "result")
        if kind == "message" and frame.get("role") == "assistant":
            self.distinct = self.distinct or self.now.stamp is not None
            self._text.add(string(frame.get("content")))
        elif kind == "message" and frame.get("role") == "user":
            self._end_text()
            self.ending = None
            self.notes.prompt(frame.get("content"))
        elif kind == "tool_use":
            self.distinct = self.distinct or self.now.stamp is not None
            self._read_tool_call(frame)
        elif kind == "tool_result":
            self._read_tool_result(frame)
        elif kind == "result":
            self._read_result(frame, table(frame.get("stats")), table(frame.get("error")))

    def close(self) -> Ending:
        self.notes.text("output", self._text)
        self._end_text()
        self.notes.models(self._models or [self.model])
        return super().close()

    def _end_text(self) -> None:
        if self._text:
            self.notes.step(format.ASSISTANT_MESSAGE, self._text)
            self._text = Chunks()

    def _read_tool_call(self, frame: Frame) -> None:
        self._end_text()
        name, tool_id, arguments = (
            word(frame.get("tool_name")),
            word(frame.get("tool_id")),
            frame.get("parameters"),
        )
        self.begin_tool(tool_id or object(), name, tool_id)
        self.notes.step(format.TOOL_CALL, arguments, tool=name, tool_id=tool_id)
        if name == "activate_skill":
            self.notes.names("skills_triggered", [word(table(arguments).get("name"))])

    def _read_tool_result(self, frame: Frame) -> None:
        self._end_text()
        tool_id = word(frame.get("tool_id"))
        error, exited = table(frame.get("error")), _EXITED_BADLY.fullmatch(string(frame.get("output")))
        status = c.FINISHED
        if frame.get("status") == "error" or exited:
            status = c.BLOCKED if error.get("type") == _REFUSED else c.ERROR
        tool = self.end_tool(tool_id, status)
        name = tool.name if tool else None
        searched = (name or tool_id or "").startswith(_WEB_SEARCH)
        content = error.get("message") or (None if searched else frame.get("output"))
        code = int(exited[1]) if exited else None
        self.notes.step(
            format.TOOL_RESULT, content, tool=name, tool_id=tool_id, status=status, exit_code=code
        )

    def _read_result(self, frame: Frame, stats: Frame, error: Frame) -> None:
        given, made, total = (count(stats.get(f"{key}_tokens")) for key in ("input", "output", "total"))
        status, error_type = c.SUCCEEDED, None
        if frame.get("status") != "success":
            error_type = word(error.get("type")) or c.UNKNOWN_ERROR
            status = c.EXHAUSTED if error_type == _TURN_LIMIT else c.FAILED
        self.ending = Ending(
            status=status,
            at=self.now,
            error_type=error_type,
            limit="maxTurns" if status == c.EXHAUSTED else None,
            duration=duration(stats.get("duration_ms"), 10**6),
            tokens=Tokens(given, made, count(stats.get("cached"))),
            uncounted_output=0
            if None in (given, made)
            else max((total or 0) - (given or 0) - (made or 0), 0),
        )
        self._models = list(map(word, table(stats.get("models"))))
        self.notes.text("error", error.get("message"))
