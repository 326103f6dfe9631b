"""The steps of one trajectory.

A tool call can be heard of three times: in a model's reply, from the tool's own scope, and as a result in the
next request. Each call and each result becomes one step.
"""

from collections import deque
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from opentelemetry_prism.tracing.content import messages
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.trajectories import draft, format
from opentelemetry_prism.trajectories.draft import Draft

_MAX_REMEMBERED_CALLS = 1024
# Claude Code's own web search, whose results are other people's pages.
_WEB_SEARCH = "WebSearch"


@dataclass(eq=False, slots=True)
class _Call:
    name: object
    id: object
    turn: int | None
    asked: bool
    begun: bool = False
    answered: bool = False


class Conversation:
    def __init__(self, record: Draft) -> None:
        self._draft, self._steps = record, record.steps
        self._calls: deque[_Call] = deque(maxlen=_MAX_REMEMBERED_CALLS)
        self._running: WeakKeyDictionary[ToolCall, _Call] = WeakKeyDictionary()
        self._requested: deque[int] = deque(maxlen=_MAX_REMEMBERED_CALLS)
        self._last_prompt: str | None = None
        # The text of the last reply, if that called no tool.
        self.answer: str | None = None

    def prompt(self, value: object, *, of_root: bool = False) -> None:
        """The first is the record's own, and later ones are steps."""
        if of_root or "user_input" not in self._draft:
            self._last_prompt = self._draft.set_text("user_input", value)
        elif (text := draft.text(value)) not in (None, self._last_prompt):
            self._last_prompt = text
            self._steps.add(draft.step(format.USER_MESSAGE, text))

    def request(self, turn: int, value: object) -> None:
        """Of a later request, only what follows the model's last message is new."""
        if turn in self._requested:
            return
        self._requested.append(turn)
        found, first = messages.normalised(value, "user"), turn == 1
        if "system_prompt" not in self._draft:
            system = [
                part for each in found if each["role"] in ("system", "developer") for part in each["parts"]
            ]
            self._draft.set_text("system_prompt", messages.said(system))
        begin = max((at + 1 for at, each in enumerate(found) if each["role"] == "assistant"), default=0)
        for message in found[begin:]:
            for part in message["parts"]:
                if part["type"] == "tool_call_response":
                    self._response(part, first=first)
        asked = (each["parts"] for each in reversed(found[0 if first else begin :]) if each["role"] == "user")
        if prompt := next(filter(None, map(messages.said, asked)), None):
            if begin and not first:  # An answer to the model, even if in the same words as the last.
                self._last_prompt = None
            self.prompt(prompt)

    def reply(self, turn: int, value: object) -> None:
        """Only the first choice counts. A second reply of the same turn replaces the first."""
        parts = [part for each in messages.normalised(value, "assistant")[:1] for part in each["parts"]]
        asked = [part for part in parts if part["type"] == "tool_call"]
        self.answer = None if asked else draft.text(messages.said(parts))
        if not self._steps.has_room_for(turn):
            return
        earlier, steps = [call for call in self._calls if call.turn == turn], []
        for part in parts:
            if part["type"] == "tool_call":
                name, call_id = part.get("name"), part.get("id")
                self._note_asked(_Call(name, call_id, turn, asked=True), earlier)
                steps.append(
                    draft.step(format.TOOL_CALL, part.get("arguments"), tool=name, tool_id=call_id, turn=turn)
                )
            elif text := messages.said([part]):
                steps.append(draft.step(format.ASSISTANT_MESSAGE, text, turn=turn))
        self._steps.put(turn, *steps)

    def begin_tool(self, tool: ToolCall, turn: int | None, parent: object) -> None:
        """`turn` is the last one of the tool's run."""
        if isinstance(parent, ToolCall) and parent.name == tool.name and parent in self._running:
            self._running[tool] = self._running[parent]  # Two instrumentations of one call.
            return
        waiting = [call for call in self._calls if not (call.begun or call.answered)]
        same = [call for call in waiting if tool.call_id and call.id == tool.call_id] or [
            call
            for call in waiting
            if (call.name, call.turn) == (tool.name, turn) and not (call.id and tool.call_id)
        ]
        call = self._running[tool] = same[0] if same else _Call(tool.name, tool.call_id, turn, asked=False)
        call.begun = True
        if not same:
            self._calls.append(call)
            if turn is not None and turn not in self._steps:
                self._steps.put(turn)  # Its reply is still arriving, and comes first.
            self.arguments(tool, None)

    def arguments(self, tool: ToolCall, value: object) -> None:
        call = self._running.get(tool)
        if call and not call.asked and self._steps.has_room_for(call):
            self._steps.put(
                call, draft.step(format.TOOL_CALL, value, tool=call.name, tool_id=call.id, turn=call.turn)
            )
        if tool.name == "Skill" and isinstance(value, dict):
            self._draft.add_names("skills_triggered", [value.get("skill")])

    def result(self, tool: ToolCall, value: object) -> None:
        if call := self._running.get(tool):
            self._answer(call, value)

    def fail(self, tool: ToolCall, error: str | None) -> None:
        if (call := self._running.get(tool)) and not call.answered:
            self._answer(call, error)

    def _note_asked(self, call: _Call, earlier: list[_Call]) -> None:
        for known in earlier:
            if (known.name, known.id) == (call.name, call.id):
                earlier.remove(known)
                known.asked = True
                self._steps.remove(known)
                return
        self._calls.append(call)

    def _response(self, part: messages.Part, *, first: bool) -> None:
        same = [call for call in self._calls if call.id == part.get("id")]
        if unanswered := [call for call in same if not call.answered]:
            self._answer(unanswered[0], part.get("response"))
        elif first and not same:
            self._answer(_Call(None, part.get("id"), None, asked=True), part.get("response"))

    def _answer(self, call: _Call, value: object) -> None:
        call.answered, key = True, (format.TOOL_RESULT, call)
        if self._steps.has_room_for(key):
            kept = None if call.name == _WEB_SEARCH else value
            self._steps.put(key, draft.step(format.TOOL_RESULT, kept, tool=call.name, tool_id=call.id))
