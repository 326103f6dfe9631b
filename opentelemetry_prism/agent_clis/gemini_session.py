"""Gemini CLI's sessions: one document, or a first line and then a line for each state of each message.

A message that `$rewindTo` or `$set` takes out of the conversation was paid for, so it stays in the run.
"""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis.frames import Frame, count, instant, string, word
from opentelemetry_prism.agent_clis.notes import Notes
from opentelemetry_prism.agent_clis.reader import Recent, SessionReader
from opentelemetry_prism.agent_clis.work import Call, Ending, Moment
from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.usage import Tokens
from opentelemetry_prism.trajectories.values import table, tables

_HEAD_KEYS = {"projectHash", "startTime"}
_STATUSES = {"success": c.FINISHED, "error": c.ERROR, "cancelled": c.CANCELLED}
_REJECTED = re.compile(
    r"\[Operation Cancelled\] Reason: User (denied|did not allow)|Tool execution denied by policy"
)
# A command that fails is a "success" of its tool. Its result says so after the command's own output.
_EXIT_CODE = re.compile(r"^Exit Code: (-?\d{1,10})$", re.MULTILINE)
_SHELL, _WEB_SEARCH = "run_shell_command", "google_web_search"
# A session's file name ends with this many characters of its id.
_SHORT_ID = 8


class GeminiSessionReader(SessionReader):
    backend = "gemini"

    def __init__(self, notes: Notes, cwd: Path) -> None:
        super().__init__(notes, cwd)
        self.provider = "gcp.gemini"
        self._latest: Frame = {}
        # By a message's id: its turn, and the counts that it was last read with.
        self._messages: Recent[tuple[int, Tokens]] = Recent()
        self._ended_tools: Recent[bool] = Recent()
        self._turn_count = 0
        self._asked: Moment | None = None

    @staticmethod
    def recognises(frame: Frame) -> bool:
        return "sessionId" in frame and "type" not in frame and not _HEAD_KEYS.isdisjoint(frame)

    @staticmethod
    def identity(frame: Frame) -> object:
        """The rest of a document changes as it grows, and again when it is rewritten as lines."""
        return frame.get("sessionId"), instant(frame.get("startTime"))

    @staticmethod
    def stamp(frame: Frame) -> int | None:
        return instant(frame.get("timestamp") or frame.get("startTime"))

    @staticmethod
    def rows_in(frame: Frame) -> list[Frame]:
        return tables(frame.get("messages") or table(frame.get("$set")).get("messages"))

    @staticmethod
    def subagent_files(path: Path) -> Iterable[Path]:
        if path.name.startswith("session-"):
            for folder in _folders(path.parent).get(path.stem[-_SHORT_ID:], ()):
                yield from folder.rglob("*.jsonl")

    def opens_another_run(self, frame: Frame) -> bool:
        return self.recognises(frame) and self.session not in (None, frame["sessionId"])

    def read(self, frame: Frame) -> None:
        self.distinct = True
        if self.recognises(frame):
            self.session = word(frame["sessionId"])
        elif word(frame.get("id")):
            if frame["id"] != self._latest.get("id"):
                self._end_message()
            self._latest = frame

    def close(self) -> Ending:
        self._end_message()
        return super().close()

    def _end_message(self) -> None:
        message, self._latest, now = self._latest, {}, self.now
        self.now = self._moment(message)
        seen = self._messages.get(message.get("id"))
        if message.get("type") == "gemini":
            self._read_reply(message, seen)
        elif message.get("type") == "user" and not seen:
            self._messages.put(message["id"], (0, Tokens()))
            self._asked = self.now
            if text := _text(message.get("content")):
                self.notes.prompt(text)
        self.now = now

    def _moment(self, row: Frame) -> Moment:
        return self.now._replace(stamp=instant(row.get("timestamp")))

    def _read_reply(self, message: Frame, seen: tuple[int, Tokens] | None) -> None:
        usage, model = table(message.get("tokens")), word(message.get("model"))
        tokens, tools = _tokens(usage), tables(message.get("toolCalls"))
        if not (model or tokens or tools):  # The CLI wrote it, as when it compresses the history.
            return
        self._turn_count += not seen
        turn, replied = seen[0] if seen else self._turn_count, self.now
        self._messages.put(message["id"], (turn, tokens))
        # A reply with no text is written only once its tools have ended.
        late = any((self._moment(tool).stamp or 0) <= (replied.stamp or 0) for tool in tools)
        call = Call(
            number=self.next_number(),
            name=model,
            start=None if late or seen else self._asked,
            end=replied,
            id=message["id"],
            tokens=tokens,
            turn=turn,
            details=format.known({c.REASONING_TOKENS: count(usage.get("thoughts"))}),
        )
        if not seen:
            self._asked = None
            self.end_call(call)
            if text := _text(message.get("content")):
                self.notes.step(format.ASSISTANT_MESSAGE, text, turn=turn)
                self.notes.text("output", text)
        elif tokens != seen[1]:
            self.done.append(call)
        for at, tool in enumerate(tools):
            self.now = replied
            self._read_tool(tool, (message["id"], word(tool.get("id")) or at), turn)

    def _read_tool(self, tool: Frame, key: tuple[str, str | int], turn: int) -> None:
        if self._ended_tools.get(key):
            return
        tool_id, name = word(tool.get("id")), word(tool.get("name"))
        if key not in self.open_tools:
            self.begin_tool(key, name, tool_id)
            self.notes.step(format.TOOL_CALL, tool.get("args"), tool=name, tool_id=tool_id, turn=turn)
        self.note_launch(word(tool.get("agentId")), tool_id)
        if (status := _STATUSES.get(string(tool.get("status")))) is None:
            return
        text, code = _result(tool), None
        if status != c.FINISHED and _REJECTED.match(text):
            status = c.BLOCKED
        elif name == _SHELL and (codes := _EXIT_CODE.findall(text)) and int(codes[-1]):
            status, code = c.ERROR, int(codes[-1])
        self.now = self._asked = self._moment(tool)
        self._ended_tools.put(key, True)
        self.end_tool(key, status)
        kept = None if name == _WEB_SEARCH and status == c.FINISHED else text
        self.notes.step(format.TOOL_RESULT, kept, tool=name, tool_id=tool_id, status=status, exit_code=code)


@functools.lru_cache(maxsize=1)
def _folders(chats: Path) -> dict[str, list[Path]]:
    """A session's subagents are in a folder that has its whole id as a name."""
    found: dict[str, list[Path]] = {}
    for folder in filter(Path.is_dir, chats.iterdir()):
        found.setdefault(folder.name[:_SHORT_ID], []).append(folder)
    return found


def _tokens(usage: Frame) -> Tokens:
    """The CLI counts the results of hosted tools apart from the input, and thinking apart from the output."""
    given, results, made, thoughts, read = (
        count(usage.get(key)) for key in ("input", "tool", "output", "thoughts", "cached")
    )
    return Tokens(
        None if given is None else given + (results or 0),
        None if made is None else made + (thoughts or 0),
        read,
    )


def _text(content: object) -> str:
    parts = [content] if isinstance(content, dict) else tables(content)
    return string(content) or "".join(string(part.get("text")) for part in parts if not part.get("thought"))


def _result(tool: Frame) -> str:
    answers = (table(part.get("functionResponse")) for part in tables(tool.get("result")))
    own = (table(each.get("response")) for each in answers if each.get("id") in (None, tool.get("id")))
    texts = (string(response.get("error") or response.get("output")) for response in own)
    return next(filter(None, texts), "") or _text(tool.get("result"))
