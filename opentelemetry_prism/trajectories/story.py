"""A record's turns and steps in the order in which they are shown, with each subagent's nested."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from opentelemetry_prism.trajectories import cutting, format
from opentelemetry_prism.trajectories.arguments import as_typed
from opentelemetry_prism.trajectories.format import Record

_MAX_DEPTH = 8


@dataclass(slots=True)
class _Thread:
    """The lead's part of the story, or a subagent's. A tool call's row also has the subagents it began."""

    depth: int = 0
    subagent: Record = field(default_factory=dict)
    rows: list[list["Record | _Thread"]] = field(default_factory=list)

    def told(self) -> list[Record]:
        return [
            {"subagent": part.subagent, "story": part.told()} if isinstance(part, _Thread) else part
            for row in self.rows
            for part in row
        ]


def story(record: Record, turns: Iterable[Record]) -> list[Record]:
    """For a clean record. Each part has a `turn`, a `step`, or a `subagent` with a `story` of its own.

    A result has its call's name, and a call has its result's `status` and `exit_code`.
    """
    teller = _Teller(turns, lacks_turns="step_counts" in record)
    for step in record.get("steps", ()):
        teller.tell(dict(step))
    return teller.finish()


class _Teller:
    def __init__(self, turns: Iterable[Record], *, lacks_turns: bool) -> None:
        self._lead = _Thread()
        self._lacks_turns = lacks_turns
        self._waiting: dict[int | None, deque[Record]] = defaultdict(deque)
        self._known_turns: set[int | None] = set()
        for turn in sorted(turns, key=lambda turn: turn.get("turn", 0)):
            self._waiting[turn.get("subagent", {}).get("id")].append(turn)
            self._known_turns.add(turn.get("turn"))
        self._calls: dict[str | None, Record] = {}
        self._latest: dict[int | None, _Thread] = {None: self._lead}
        # Since the last cut: each subagent's thread, and the thread and row of each call by its id.
        self._threads: dict[int | None, _Thread] = {}
        self._rows: dict[str | None, tuple[_Thread, list[Record | _Thread]]] = {}

    def tell(self, step: Record) -> None:
        if step.get("kind") == format.CUT:  # What follows a cut is never shown before it.
            self._threads, self._rows = {}, {}
            step["content"] = cutting.words(step.get("omitted", {}))
        thread = self._thread(step.get("subagent", {}))
        if "turn" in step:
            self._turns_up_to(step["turn"], thread)
        thread.rows.append([{"step": step}])
        key = step.get("tool_id") or step.get("name")
        if step.get("kind") == format.TOOL_CALL:
            self._calls[key] = step
            if "tool_id" in step:
                self._rows[key] = thread, thread.rows[-1]
            if "content" in step:
                step["content"] = as_typed(step["content"])
        elif step.get("kind") == format.TOOL_RESULT and key and (call := self._calls.pop(key, None)):
            step |= format.known({"name": step.get("name") or call.get("name")})
            call |= {name: step[name] for name in ("status", "exit_code") if name in step}

    def finish(self) -> list[Record]:
        for number, turns in self._waiting.items():
            if turns:
                thread = self._latest.get(number) or self._thread(turns[0]["subagent"])
                thread.rows += [[{"turn": turn}] for turn in turns]
        return self._lead.told()

    def _thread(self, subagent: Record) -> _Thread:
        if (number := subagent.get("id")) is None:
            return self._lead
        if number not in self._threads:
            above, row = self._rows.get(subagent.get("tool_id"), (None, None))
            above = above or self._threads.get(subagent.get("parent"), self._lead)
            if above.depth == _MAX_DEPTH:
                above, row = self._lead, None
            if row is None:
                above.rows.append(row := [])
            self._threads[number] = self._latest[number] = _Thread(above.depth + 1, subagent)
            row.append(self._threads[number])
        return self._threads[number]

    def _turns_up_to(self, number: int, thread: _Thread) -> None:
        waiting = self._waiting[thread.subagent.get("id")]
        while waiting and waiting[0].get("turn", 0) <= number:
            thread.rows.append([{"turn": waiting.popleft()}])
        if self._lacks_turns and number not in self._known_turns:
            self._known_turns.add(number)
            thread.rows.append([{"turn": {"turn": number, "left_out": True}}])
