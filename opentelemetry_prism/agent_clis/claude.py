"""`claude -p --output-format stream-json`, and Claude Code's transcripts, which hold the same messages."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis import claude_usage
from opentelemetry_prism.agent_clis.frames import Frame, count, duration, string, word, words
from opentelemetry_prism.agent_clis.notes import Notes
from opentelemetry_prism.agent_clis.reader import MAX_OPEN, Reader, Recent
from opentelemetry_prism.agent_clis.work import Call, Ending, Moment
from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.values import table, tables

# For each type of frame or row, keys of which it has at least one.
_MARKS = {
    "system": ("subtype",),
    "assistant": ("message",),
    "user": ("message",),
    "stream_event": ("event",),
    "rate_limit_event": ("rate_limit_info",),
    "result": ("subtype", "is_error", "total_cost_usd", "result"),
    "file-history-snapshot": ("snapshot",),
    "summary": ("leafUuid",),
    "queue-operation": ("sessionId",),
}
_ROW_KEYS = {"type", "sessionId", "uuid"}
# What the CLI itself writes in the user's name.
_NOT_PROMPTS = ("<command-", "<local-command-", "[Request interrupted")
_ASIDES = ("isSynthetic", "isMeta", "isCompactSummary", "parent_tool_use_id")
_SEARCH_RESULTS = "Web search results for query"
_LAUNCHERS = ("Agent", "Task")
# How a result begins when the user, or a rule of theirs, did not let its tool run.
_REFUSALS = (
    "The user doesn't want to proceed",
    "The user doesn't want to take this action",
    "[Request interrupted by user",
    "Claude requested permissions to ",
    "Permission to use ",
)
_REFUSAL_KINDS = ("user-rejected", "permission-rule")


@dataclass(slots=True)
class _Thread:
    """The lead's messages, or a subagent's. `asked` is when its next request was ready to go."""

    parent: int | None
    asked: Moment | None = None
    call: Call | None = None
    final: bool = False
    # Its latest message called no tool, and so closed it.
    answered: bool = False
    undercounted: bool = False


class ClaudeReader(Reader):
    backend = "claude"
    _transcript: ClassVar[bool] = False

    def __init__(self, notes: Notes, cwd: Path) -> None:
        super().__init__(notes, cwd)
        self.provider = "anthropic"
        self._threads: dict[str | None, _Thread] = {}
        self._turn_count = 0
        self._turns: Recent[int] = Recent()
        # By a call's id: its number, its tool, and whether its result has come.
        self._tools: Recent[tuple[int, str | None, bool]] = Recent()
        self._results = claude_usage.Results()
        # The type of the API's error, if the lead's latest message is one.
        self._api_error: str | None = None

    @staticmethod
    def recognises(frame: Frame) -> bool:
        marks = _MARKS.get(string(frame.get("type")), ())
        return any(key in frame for key in marks) or frame.keys() >= _ROW_KEYS

    def opens_another_run(self, frame: Frame) -> bool:
        opens = frame.get("subtype") == "init" and (self._turn_count > 0 or self.ending is not None)
        return opens and self.session not in (None, frame.get("session_id"))

    def read(self, frame: Frame) -> None:
        self.session = self.session or word(frame.get("session_id")) or word(frame.get("sessionId"))
        match frame.get("type"):
            case "assistant":
                self._read_assistant(frame)
            case "user":
                self._read_user(frame)
            case "stream_event":
                self._read_event(frame, table(frame.get("event")))
            case "system" if frame.get("subtype") == "init":
                self.model = word(frame.get("model"))
                self.notes.names("tools", words(frame.get("tools")))
                self.notes.names("skills_available", words(frame.get("skills")))
                self._thread(frame).asked = self.now
            case "result":
                self._read_result(frame)

    def close(self) -> Ending:
        for thread in self._threads.values():
            self._end_message(thread)
        return super().close()

    def _thread(self, frame: Frame) -> _Thread:
        launcher = word(frame.get("parent_tool_use_id"))
        if launcher not in self._threads:
            if len(self._threads) >= MAX_OPEN:
                self._end_message(self._threads.pop(next(filter(None, self._threads))))
            tool = self._tools.get(launcher)
            self._threads[launcher] = _Thread(tool[0] if tool else None)
        return self._threads[launcher]

    def _read_message(self, frame: Frame, thread: _Thread, message: Frame) -> int | None:
        """Returns its turn. Each block comes in a frame of its own, which repeats the usage."""
        message_id, model = word(message.get("id")), word(message.get("model"))
        if model == "<synthetic>":  # The CLI's own words, such as an API's error.
            return None
        turn = self._turns.get(message_id) if message_id else None
        if turn is None:
            self._end_message(thread)
            turn = self._turn_count = self._turn_count + 1
            self._turns.put(message_id, turn)
            self.distinct = self.distinct or "uuid" in frame
            if not frame.get("parent_tool_use_id"):
                self.ending = None
            thread.call = Call(
                number=self.next_number(),
                name=model,
                start=thread.asked,
                id=message_id,
                request_id=word(frame.get("requestId")),
                parent=thread.parent,
                tokens=claude_usage.tokens(None),
                turn=turn,
            )
            thread.asked, thread.final, thread.answered = None, False, True
        if (call := thread.call) is not None and call.turn == turn:
            call.end, call.tokens = self.now, claude_usage.tokens(message.get("usage"), call.tokens)
            call.details |= claude_usage.details(message.get("usage"))
            call.error_type = word(frame.get("error"))
            thread.final = bool(message.get("stop_reason"))
        return turn

    def _end_message(self, thread: _Thread) -> None:
        call, thread.call = thread.call, None
        if call is not None:
            if not thread.final:  # Its output was counted when the message began.
                call.least_output, call.tokens = call.tokens.output, replace(call.tokens, output=None)
                thread.undercounted = True
            self.end_call(call)

    def _read_event(self, frame: Frame, event: Frame) -> None:
        if event.get("type") == "message_start":
            self._read_message(frame, self._thread(frame), table(event.get("message")))
        elif event.get("type") == "message_delta":
            self._settle(self._thread(frame), event.get("usage"))

    def _settle(self, thread: _Thread, usage: object) -> None:
        if (call := thread.call) is not None and claude_usage.tokens(usage).output is not None:
            call.tokens, thread.final = claude_usage.tokens(usage, call.tokens), True
            call.details |= claude_usage.details(usage)
            self._end_message(thread)

    def _read_assistant(self, frame: Frame) -> None:
        thread, message = self._thread(frame), table(frame.get("message"))
        turn = self._read_message(frame, thread, message)
        if not frame.get("parent_tool_use_id"):
            self._api_error = word(frame.get("error"))
        for block in _blocks(message.get("content")):
            if block.get("type") == "tool_use":
                thread.answered = False
                self._read_tool_call(frame, block, thread, turn)
            elif block.get("type") == "text" and (text := string(block.get("text"))).strip():
                self.notes.step(format.ASSISTANT_MESSAGE, text, turn=turn, parent=thread.parent)
                if self._transcript and turn is not None and thread.parent is None:
                    self.notes.text("output", text)

    def _read_tool_call(self, frame: Frame, block: Frame, thread: _Thread, turn: int | None) -> None:
        tool_id, name = word(block.get("id")), word(block.get("name"))
        if self._tools.get(tool_id) is None:
            tool = self.begin_tool(tool_id or object(), name, tool_id)
            tool.parent, tool.request_id = thread.parent, word(frame.get("requestId"))
            if tool_id:
                self._tools.put(tool_id, (tool.number, name, False))
            arguments = block.get("input")
            self.notes.step(
                format.TOOL_CALL, arguments, tool=name, tool_id=tool_id, turn=turn, parent=thread.parent
            )
            if name in _LAUNCHERS:
                self.notes.subagent(tool, word(table(arguments).get("subagent_type")))
            elif name == "Skill":  # A skill may run in a subagent of its own.
                skill = word(table(arguments).get("skill"))
                self.notes.names("skills_triggered", [skill])
                self.notes.subagent(tool, skill)

    def _read_user(self, frame: Frame) -> None:
        thread = self._thread(frame)
        thread.asked = self.now
        for block in _blocks(table(frame.get("message")).get("content")):
            if block.get("type") == "tool_result":
                self._read_tool_result(frame, block, thread)
            elif block.get("type") == "text" and (text := string(block.get("text"))).strip():
                if any(map(frame.get, _ASIDES)) or text.startswith(_NOT_PROMPTS):
                    self.notes.step(format.USER_MESSAGE, text, parent=thread.parent)
                else:
                    self.notes.prompt(text)

    def _read_tool_result(self, frame: Frame, block: Frame, thread: _Thread) -> None:
        tool_id = word(block.get("tool_use_id"))
        number, name, ended = self._tools.get(tool_id) or (0, None, False)
        if ended:
            return
        if tool_id:
            self._tools.put(tool_id, (number, name, True))
        report, content = table(_details(frame)), _result_content(block.get("content"))
        if name in _LAUNCHERS and not self._transcript:  # A transcript's subagents are stored apart.
            self._end_subagent(tool_id, number, report, _result_content(report.get("content")) or content)
        failure = c.BLOCKED if was_refused(frame, block) else c.ERROR
        status = failure if block.get("is_error") else c.FINISHED
        self.end_tool(tool_id, status, duration(report.get("totalDurationMs"), 10**6))
        searched = name == "WebSearch" or (name is None and string(content).startswith(_SEARCH_RESULTS))
        kept = None if searched and status == c.FINISHED else content
        self.notes.step(
            format.TOOL_RESULT, kept, tool=name, tool_id=tool_id, status=status, parent=thread.parent
        )

    def _end_subagent(self, tool_id: str | None, number: int, report: Frame, answer: object) -> None:
        """Its closing message has no frame as a rule. The hand-back has that message's usage and text."""
        if not (tokens := claude_usage.tokens(report.get("usage"))):
            return
        thread = self._threads.pop(tool_id, None) or _Thread(number)
        if thread.answered:
            self._settle(thread, report["usage"])
        self._end_message(thread)
        if not thread.answered:
            self._turn_count += 1
            call = Call(
                number=self.next_number(),
                name=word(report.get("resolvedModel")),
                start=thread.asked,
                end=self.now,
                parent=number,
                tokens=tokens,
                turn=self._turn_count,
                details=claude_usage.details(report.get("usage")),
            )
            self.end_call(call)
            self.notes.step(format.ASSISTANT_MESSAGE, answer, turn=call.turn, parent=number)
        if thread.undercounted and self.done and isinstance(closing := self.done[-1], Call):
            # On a span, this one count would pass for the subagent's whole output.
            self.done[-1] = replace(closing, tokens=replace(closing.tokens, output=None))

    def _read_result(self, frame: Frame) -> None:
        self._end_message(self._thread(frame))
        self.ending = self._results.ending(frame, self.now, made_calls=self._turn_count > 0)
        if self.ending.error_type == c.UNKNOWN_ERROR:
            self.ending = replace(self.ending, error_type=_api_error_type(self._api_error, frame))
            self.notes.text("error", string(frame.get("result")))
        self.notes.models(map(word, table(frame.get("modelUsage"))))
        self.notes.text("output", string(frame.get("result")) or frame.get("structured_output"))
        errors = frame.get("errors")
        self.notes.text("error", "\n".join(map(string, errors)) if isinstance(errors, list) else None)


def was_refused(frame: Frame, block: Frame) -> bool:
    """For a `tool_result` block that is marked as an error."""
    metas = tables(frame.get("tool_result_meta"))
    kinds = [meta.get("non_execution_kind") for meta in metas if meta.get("id") == block.get("tool_use_id")]
    return (
        _details(frame) == "User rejected tool use"
        or any(kind in _REFUSAL_KINDS for kind in (*kinds, frame.get("toolDenialKind")))
        or string(_result_content(block.get("content"))).removeprefix("Error: ").startswith(_REFUSALS)
    )


def _details(frame: Frame) -> object:
    return frame.get("tool_use_result", frame.get("toolUseResult"))


def _api_error_type(named: str | None, result: Frame) -> str:
    """The CLI's word for it, such as `rate_limit`, or else the HTTP status."""
    if named and named != "unknown":
        return named
    return str(count(result.get("api_error_status")) or c.UNKNOWN_ERROR)


def _blocks(content: object) -> list[Frame]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else tables(content)


def _result_content(content: object) -> object:
    """Text blocks read best as one text. An image or a document is only named."""
    if not (blocks := tables(content)):
        return content
    if all(block.get("type") == "text" for block in blocks):
        return "\n".join(string(block.get("text")) for block in blocks)
    return [{key: value for key, value in block.items() if key != "source"} for block in blocks]
