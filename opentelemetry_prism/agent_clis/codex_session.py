"""Codex's rollouts. A `token_count` row follows each model call, with its counts and the thread's so far."""

import hashlib
import re
from pathlib import Path

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis.frames import Frame, count, string, word
from opentelemetry_prism.agent_clis.notes import Notes
from opentelemetry_prism.agent_clis.reader import SessionReader
from opentelemetry_prism.agent_clis.work import Call, Moment
from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.usage import Tokens
from opentelemetry_prism.trajectories.values import table, tables

_ROWS = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cached_input_tokens",
    "cache_write_input_tokens",
    "reasoning_output_tokens",
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
# The provider runs these, so each is one row.
_HOSTED = ("web_search_call", "image_generation_call")
# The user may give a provider any name. One that is not here is taken for a way to OpenAI's models.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "amazon-bedrock": "aws.bedrock",
    **{name: name for name in ("openrouter", "ollama", "lmstudio")},
}
# Such ids sort by the time at which they were made.
_UUID_7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_COPYING_NS = 10**9
# In the lines that Codex puts before a command's own output, or in the object that it puts around it.
_EXIT_CODE = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Process exited with code|Exit code:) (-?\d{1,10})"
)
_OLD_EXIT_CODE = re.compile(r'"metadata": ?\{"exit_code": ?(-?\d{1,10})[^{}]*\}\}$')
_REJECTED = re.compile(
    r"(exec command |patch |exec_command failed.*)?rejected by user|user rejected MCP tool call"
)
_ABORTED = re.compile(r"(Wall time: .*\n)?aborted( by user|$)")
_FAILED = re.compile(
    r"apply_patch verification failed|failed to parse function arguments|exec_command failed"
)
_TELLING_CHARACTERS = 2000

_Counts = tuple[int | None, ...]


class CodexSessionReader(SessionReader):
    backend = "codex"

    def __init__(self, notes: Notes, cwd: Path) -> None:
        super().__init__(notes, cwd)
        # The thread that this one descends from, which gives a repeated call the same id in both files.
        self._family: str | None = None
        self._forked: Moment | None = None
        self._turn_id = ""
        self._total: _Counts = _counts(None)
        self._turn = 1
        self._asked: Moment | None = None
        self._reply: tuple[Moment | None, Moment] | None = None

    @staticmethod
    def recognises(frame: Frame) -> bool:
        return frame.get("type") in _ROWS and isinstance(frame.get("payload"), dict)

    def opens_another_run(self, frame: Frame) -> bool:
        """A fork repeats its parent's first row."""
        if frame.get("type") != "session_meta" or self._is_copy():
            return False
        return self.session not in (None, table(frame.get("payload")).get("id"))

    def read(self, frame: Frame) -> None:
        row, payload = frame.get("type"), table(frame.get("payload"))
        kind, self.distinct = payload.get("type"), True
        if row == "turn_context" or kind == "task_started":
            self._turn_id = word(payload.get("turn_id")) or self._turn_id
            self.model, self._asked = word(payload.get("model")) or self.model, self.now
        elif row == "session_meta":
            self._read_meta(payload)
        elif kind == "token_count":
            self._read_counts(table(payload.get("info")))
        elif self._is_copy():
            return
        elif row == "response_item":
            self._read_item(string(kind), payload)
        elif kind == "user_message":
            self._read_prompt(payload.get("message"))
        elif kind == "item_completed" and table(payload.get("item")).get("type") == "UserMessage":
            self._read_prompt(_text(payload["item"].get("content")))
        elif kind == "turn_aborted":
            for key in list(self.open_tools):
                self.end_tool(key, c.CANCELLED)

    def _read_prompt(self, text: object) -> None:
        self._asked, self._reply = self.now, None
        self.notes.prompt(text)

    def _read_meta(self, meta: Frame) -> None:
        parent = word(meta.get("forked_from_id"))
        if self.session is None:
            self.session = word(meta.get("id"))
            self.provider = _PROVIDERS.get(string(meta.get("model_provider")).lower(), "openai")
            self._forked = self.now if parent else None
        elif not self._is_copy():
            return
        self._family = parent or word(meta.get("id"))

    def _is_copy(self) -> bool:
        """A fork may begin with its parent's rows, which are given the time of the fork."""
        if self._forked is None:
            return False
        if _UUID_7.fullmatch(self._turn_id) and _UUID_7.fullmatch(self.session or ""):
            return self._turn_id < (self.session or "")
        return (self.now.stamp or 0) < (self._forked.stamp or 0) + _COPYING_NS

    def _read_counts(self, info: Frame) -> None:
        """The row is repeated whenever the rate limits change."""
        total, last = _counts(info.get("total_token_usage")), _counts(info.get("last_token_usage"))
        if any(total):
            if total == self._total:
                return
            if not info.get("last_token_usage"):
                pairs = zip(total, self._total, strict=True)
                last = tuple(now and max(now - (before or 0), 0) for now, before in pairs)
            self._total = total
        if not any(last) or self._is_copy():
            return
        given, made, read, written, reasoning = last
        start, end = self._reply or (self._asked, self.now)
        identity = repr((self._family, total if any(total) else self._turn, last))
        call = Call(
            number=self.next_number(),
            name=self.model,
            start=start,
            end=end,
            id=f"codex-{hashlib.sha256(identity.encode()).hexdigest()[:24]}",
            tokens=Tokens(given, made, read, written),
            turn=self._turn,
            details=format.known({c.REASONING_TOKENS: reasoning}),
        )
        self.end_call(call)
        self._turn, self._reply = self._turn + 1, None
        if self._asked is start:
            self._asked = None

    def _read_item(self, kind: str, item: Frame) -> None:
        tool_id = word(item.get("call_id"))
        if kind in _RESULTS:
            self._asked = self.now
            self._read_result(tool_id, item.get("output"))
            return
        if kind == "message" and item.get("role") != "assistant":
            return
        self._reply = self._reply[0] if self._reply else self._asked, self.now
        if kind == "message" and (text := _text(item.get("content"))).strip():
            self.notes.step(format.ASSISTANT_MESSAGE, text, turn=self._turn)
            self.notes.text("output", text)
        elif kind in _CALLS or kind in _HOSTED:
            name, key = word(item.get("name")) or kind.removesuffix("_call"), tool_id or object()
            self.begin_tool(key, name, tool_id)
            arguments = item.get("arguments") or item.get("input") or item.get("action")
            self.notes.step(format.TOOL_CALL, arguments, tool=name, tool_id=tool_id, turn=self._turn)
            if kind in _HOSTED:
                self.end_tool(key, c.ERROR if item.get("status") == "failed" else c.FINISHED)

    def _read_result(self, tool_id: str | None, output: object) -> None:
        text = _text(output)
        status, code = _outcome(text)
        if tool := self.end_tool(tool_id, status):
            self.notes.step(
                format.TOOL_RESULT, text, tool=tool.name, tool_id=tool_id, status=status, exit_code=code
            )


def _counts(usage: object) -> _Counts:
    return tuple(count(table(usage).get(key)) for key in _COUNTS)


def _text(content: object) -> str:
    return string(content) or "\n".join(string(part.get("text")) for part in tables(content))


def _outcome(text: str) -> tuple[str, int | None]:
    """A rollout keeps no status, only what the model was told."""
    head = text[:_TELLING_CHARACTERS]
    if exited := _EXIT_CODE.match(head) or _OLD_EXIT_CODE.search(text[-_TELLING_CHARACTERS:]):
        return (c.ERROR, code) if (code := int(exited[1])) else (c.FINISHED, None)
    endings = ((_REJECTED, c.BLOCKED), (_ABORTED, c.CANCELLED), (_FAILED, c.ERROR))
    return next((status for pattern, status in endings if pattern.match(head)), c.FINISHED), None
