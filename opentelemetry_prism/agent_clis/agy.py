"""`agy --output-format stream-json`. Its frames update numbered steps."""

from pathlib import Path

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis.chunks import Chunks
from opentelemetry_prism.agent_clis.frames import Frame, count, duration, string, word, words
from opentelemetry_prism.agent_clis.notes import Notes
from opentelemetry_prism.agent_clis.reader import Reader, Recent
from opentelemetry_prism.agent_clis.work import Call, Ending
from opentelemetry_prism.trajectories import format
from opentelemetry_prism.trajectories.usage import Tokens
from opentelemetry_prism.trajectories.values import table

_MAX_OPEN_RESPONSES = 16
_STATUSES = {"SUCCESS": c.SUCCEEDED, "CANCELED": c.CANCELLED, "CANCELLED": c.CANCELLED}
_REFUSALS = ("permission check failed", "user denied permission")


class AgyReader(Reader):
    backend = "agy"

    def __init__(self, notes: Notes, cwd: Path) -> None:
        super().__init__(notes, cwd)
        self._responses: dict[int, tuple[Call, Chunks]] = {}
        self._ended: Recent[bool] = Recent()
        self._turn: int | None = None
        self._prompts = 0
        self._began = False

    @staticmethod
    def recognises(frame: Frame) -> bool:
        event = frame.get("event")
        return event in ("init", "step_update", "result") and isinstance(frame.get(event), dict)

    def opens_another_run(self, frame: Frame) -> bool:
        return frame.get("event") == "init" and self._began

    def read(self, frame: Frame) -> None:
        event = string(frame.get("event"))
        payload = table(frame.get(event))
        self.session = self.session or word(frame.get("conversation_id", payload.get("conversation_id")))
        if event == "init":
            self.model = word(payload.get("model"))
            self.provider = "gcp.gemini" if (self.model or "").startswith("gemini") else None
            self.notes.models([self.model])
            self.notes.names("tools", words(payload.get("tools")))
        elif event == "step_update" and (index := count(payload.get("step_index"))) is not None:
            self._began = True
            if not self._ended.get(index):
                self._read_step(payload, index)
        elif event == "result":
            self._began = True
            self._read_result(payload)

    def close(self) -> Ending:
        for index in list(self._responses):
            self._end_response(index)
        return super().close()

    def _read_step(self, step: Frame, index: int) -> None:
        kind, ended = word(step.get("step_type")), step.get("state") in ("DONE", "ERROR")
        length = duration(step.get("duration_seconds"), 10**9) if ended else None
        if ended:
            self._ended.put(index, True)
        if length:  # It is measured to the microsecond, so no other run has the same.
            self.now, self.distinct = self.now._replace(offset=self.now.offset + length), True
        if kind == "agent_response" or index in self._responses:
            self._read_response(step, index, length, ended=ended)
        elif kind in ("tool", "subagent") or index in self.open_tools:
            self._read_tool(step, index, length, ended=ended)
        elif kind == "user_input":
            self._prompts += ended
            self.ending = None
        elif kind not in ("system_message", "checkpoint"):
            state = word(step.get("state"))
            self.notes.step(format.UNSUPPORTED_ITEM, state, tool=kind, tool_id=str(index), key=index)
        if ended and kind not in (None, "agent_response") and (tokens := _tokens(step.get("usage"))):
            number = self.next_number()
            self.end_call(Call(number=number, name=self.model, start=None, end=self.now, tokens=tokens))

    def _read_response(self, step: Frame, index: int, length: int | None, *, ended: bool) -> None:
        if index not in self._responses:
            if len(self._responses) >= _MAX_OPEN_RESPONSES:
                self._end_response(next(iter(self._responses)))
            self._turn = (self._turn or 0) + 1
            call = Call(
                number=self.next_number(), name=self.model, start=None, tokens=Tokens(), turn=self._turn
            )
            self._responses[index] = (call, Chunks())
            self.notes.hold_place(index)
        call, text = self._responses[index]
        text.add(string(step.get("text_delta")))
        call.end = self.now
        if ended:
            call.tokens, call.duration = _tokens(step.get("usage")), length
            call.error_type = c.UNKNOWN_ERROR if step.get("state") == "ERROR" else None
            self._end_response(index)

    def _end_response(self, index: int) -> None:
        call, text = self._responses.pop(index)
        self._ended.put(index, True)
        self.end_call(call)
        if text:
            self.notes.step(format.ASSISTANT_MESSAGE, text, turn=call.turn, key=index)

    def _read_tool(self, step: Frame, index: int, length: int | None, *, ended: bool) -> None:
        info, tool_id = table(step.get("tool_info")), str(index)
        arguments = info.get("parameters", step.get("subagent_info"))
        if first := index not in self.open_tools:
            named = word(step.get("tool_name")) or word(info.get("name")) or word(step.get("step_type"))
            self.begin_tool(index, named, tool_id)
        name = self.open_tools[index].name
        if first or arguments:
            self.notes.step(
                format.TOOL_CALL, arguments, tool=name, tool_id=tool_id, turn=self._turn, key=index
            )
        if ended:
            error, status = _message(info.get("error")), c.FINISHED
            if error or step.get("state") == "ERROR":
                status = c.BLOCKED if string(error).lower().startswith(_REFUSALS) else c.ERROR
            self.end_tool(index, status, length)
            output = None if name == "search_web" else info.get("output")
            if status != c.FINISHED or "output" in info:
                self.notes.step(
                    format.TOOL_RESULT, error or output, tool=name, tool_id=tool_id, status=status
                )

    def _read_result(self, result: Frame) -> None:
        status = _STATUSES.get(string(result.get("status")), c.FAILED)
        # After a resume its figures cover the whole conversation, and only the steps are this run's.
        resumed = (count(result.get("num_turns")) or 0) > max(self._prompts, 1)
        tokens = _tokens(result.get("usage"))
        self.ending = Ending(
            status=status,
            at=self.now,
            error_type=c.UNKNOWN_ERROR if status == c.FAILED else None,
            duration=None if resumed else duration(result.get("duration_seconds"), 10**9),
            tokens=None if resumed or (self._turn and not tokens.whole_input) else tokens,
        )
        self.notes.text("output", string(result.get("response")) if status == c.SUCCEEDED else None)
        self.notes.text("error", _message(result.get("error")))


def _tokens(usage: object) -> Tokens:
    given, made, read = (
        count(table(usage).get(f"{key}_tokens")) for key in ("input", "output", "cache_read")
    )
    return Tokens(given, made, read, input_includes_cache=False)


def _message(error: object) -> object:
    return table(error).get("message") or error or None
