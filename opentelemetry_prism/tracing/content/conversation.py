"""The steps of one trajectory.

A tool call can be heard of three times: in a model's reply, from the tool's own scope, and as a result in the
next request. Each call and each result becomes one step. `subagent` is None for the root's own work.
"""

from collections import OrderedDict, deque
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from opentelemetry_prism import conventions as c
from opentelemetry_prism.tracing.content import messages
from opentelemetry_prism.tracing.tools import ToolCall
from opentelemetry_prism.trajectories import draft, format
from opentelemetry_prism.trajectories.draft import Draft
from opentelemetry_prism.trajectories.format import Record

_MAX_REMEMBERED_CALLS = 1024
_MAX_REMEMBERED_PROMPTS = 128
# Claude Code's own web search, whose results are other people's pages.
_WEB_SEARCH = "WebSearch"


@dataclass(eq=False, slots=True)
class _Call:
    name: object
    id: object
    turn: int | None
    subagent: Record | None
    asked: bool
    begun: bool = False
    answered: bool = False
    status: str | None = None
    exit_code: int | None = None

    def step(self, arguments: object) -> Record:
        return draft.step(
            format.TOOL_CALL,
            arguments,
            tool=self.name,
            tool_id=self.id,
            turn=self.turn,
            subagent=self.subagent,
        )


class Conversation:
    def __init__(self, record: Draft) -> None:
        self._draft, self._steps = record, record.steps
        self._calls: deque[_Call] = deque(maxlen=_MAX_REMEMBERED_CALLS)
        self._running: WeakKeyDictionary[ToolCall, _Call] = WeakKeyDictionary()
        self._requested: deque[int] = deque(maxlen=_MAX_REMEMBERED_CALLS)
        self._root_prompt: str | None = None
        self._subagent_prompts: OrderedDict[int, str | None] = OrderedDict()
        # The text of the last reply, if that called no tool.
        self.answer: str | None = None

    def prompt(
        self, value: object, subagent: Record | None, *, of_root: bool = False, answers: bool = False
    ) -> None:
        """The first is the record's own, and later ones are steps.

        One in the same words as the last is its echo, unless it `answers` the model.
        """
        if of_root or "user_input" not in self._draft:
            self._root_prompt = self._draft.set_text("user_input", value)
            return
        last = (
            self._subagent_prompts.get(subagent["id"], self._root_prompt) if subagent else self._root_prompt
        )
        if (text := draft.text(value)) is None or (text == last and not answers):
            return
        self._steps.add(draft.step(format.USER_MESSAGE, text, subagent=subagent))
        if subagent is None:
            self._root_prompt = text
        else:
            self._subagent_prompts[subagent["id"]] = text
            if len(self._subagent_prompts) > _MAX_REMEMBERED_PROMPTS:
                self._subagent_prompts.popitem(last=False)

    def request(self, turn: int, value: object, subagent: Record | None) -> None:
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
                    self._response(part, subagent, first=first)
        asked = (each["parts"] for each in reversed(found[0 if first else begin :]) if each["role"] == "user")
        if prompt := next(filter(None, map(messages.said, asked)), None):
            self.prompt(prompt, subagent, answers=begin > 0 and not first)

    def reply(self, turn: int, value: object, subagent: Record | None) -> None:
        """Only the first choice counts. A second reply of the same turn replaces the first."""
        parts = [part for each in messages.normalised(value, "assistant")[:1] for part in each["parts"]]
        asked = [part for part in parts if part["type"] == "tool_call"]
        self.answer = None if asked else draft.text(messages.said(parts))
        earlier, steps = [call for call in self._calls if call.turn == turn], []
        for part in parts:
            if part["type"] == "tool_call":
                call = _Call(part.get("name"), part.get("id"), turn, subagent, asked=True)
                self._note_asked(call, earlier)
                steps.append(call.step(part.get("arguments")))
            elif text := messages.said([part]):
                steps.append(draft.step(format.ASSISTANT_MESSAGE, text, turn=turn, subagent=subagent))
        self._steps.put(turn, *steps)

    def begin_tool(self, tool: ToolCall, turn: int | None, parent: object, subagent: Record | None) -> None:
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
        call = same[0] if same else _Call(tool.name, tool.call_id, turn, subagent, asked=False)
        self._running[tool] = call
        call.begun = True
        if not same:
            self._calls.append(call)
            if turn is not None and turn not in self._steps:
                self._steps.put(turn)  # Its reply is still arriving, and comes first.
            self.arguments(tool, None)

    def arguments(self, tool: ToolCall, value: object) -> None:
        call = self._running.get(tool)
        if call and not call.asked:
            self._steps.put(call, call.step(value))
        if tool.name == "Skill" and isinstance(value, dict):
            self._draft.add_names("skills_triggered", [value.get("skill")])

    def result(self, tool: ToolCall, value: object) -> None:
        if call := self._running.get(tool):
            self._answer(call, value)

    def id_of(self, tool: ToolCall) -> object:
        """The id that the model gave, even if the tool's scope was not told it."""
        return call.id if (call := self._running.get(tool)) else None

    def mark(
        self, tool: ToolCall, status: str, error: str | None = None, exit_code: int | None = None
    ) -> None:
        """For a call that failed, or did not run to its end. A result that it gave stays."""
        if (call := self._running.get(tool)) is None:
            return
        call.status, call.exit_code = status, call.exit_code if exit_code is None else exit_code
        given = next(iter(self._steps.get((format.TOOL_RESULT, call))), {}).get("content")
        self._answer(call, error if given is None else given)
        # What the model is told of a refusal comes with the next request.
        call.answered = given is not None or error is not None

    def _note_asked(self, call: _Call, earlier: list[_Call]) -> None:
        for known in earlier:
            if (known.name, known.id) == (call.name, call.id):
                earlier.remove(known)
                known.asked = True
                self._steps.remove(known)
                return
        self._calls.append(call)

    def _response(self, part: messages.Part, subagent: Record | None, *, first: bool) -> None:
        same = [call for call in self._calls if call.id == part.get("id")]
        if first and not same:
            same = [_Call(None, part.get("id"), None, subagent, asked=True)]
        if call := next((call for call in same if not call.answered), None):
            call.status = call.status or (c.ERROR if part.get("is_error") is True else None)
            self._answer(call, part.get("response"))

    def _answer(self, call: _Call, value: object) -> None:
        call.answered = True
        result = draft.step(
            format.TOOL_RESULT,
            None if call.name == _WEB_SEARCH else value,
            tool=call.name,
            tool_id=call.id,
            status=call.status,
            exit_code=call.exit_code,
            subagent=call.subagent,
        )
        self._steps.put((format.TOOL_RESULT, call), result)
