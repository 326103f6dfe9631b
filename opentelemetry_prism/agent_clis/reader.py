"""What every backend's reader does: number its work, pair results with calls, and stay bounded."""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from opentelemetry_prism import conventions as c
from opentelemetry_prism.agent_clis.frames import Frame, instant
from opentelemetry_prism.agent_clis.notes import Notes
from opentelemetry_prism.agent_clis.work import LOST, Call, Ending, Moment, Tool

V = TypeVar("V")

MAX_OPEN = 1024
_MAX_RECENT = 10_000


class Recent(Generic[V]):
    """The ids seen last. One that comes back after so many others is taken for a new one."""

    def __init__(self) -> None:
        self._values: OrderedDict[Hashable, V] = OrderedDict()

    def get(self, key: Hashable) -> V | None:
        return self._values.get(key)

    def put(self, key: Hashable, value: V) -> None:
        self._values[key] = value
        self._values.move_to_end(key)
        if len(self._values) > _MAX_RECENT:
            self._values.popitem(last=False)


class Reader(ABC):
    """`now` is the moment of the frame being read, and `done` collects the work that has ended.

    It is `distinct` once it has read something that no other run of its session can share.
    """

    backend: ClassVar[str]

    def __init__(self, notes: Notes, cwd: Path) -> None:
        self.notes = notes
        self.now = Moment()
        self.done: list[Call | Tool] = []
        self.session: str | None = None
        self.model: str | None = None
        self.provider: str | None = None
        self.ending: Ending | None = None
        self.distinct = False
        self.dispositions: Mapping[str, int] | None = None
        self.open_tools: dict[Hashable, Tool] = {}
        self._numbered = 0

    @staticmethod
    @abstractmethod
    def recognises(frame: Frame) -> bool:
        """True only for a frame that no other backend prints."""

    def identity(self, frame: Frame) -> object:
        """What a first frame adds to the run's ids."""
        return frame

    @staticmethod
    def stamp(frame: Frame) -> int | None:
        return instant(frame.get("timestamp"))

    @staticmethod
    def rows_in(frame: Frame) -> list[Frame]:
        """The frames inside this one, which are read after it."""
        return []

    @abstractmethod
    def opens_another_run(self, frame: Frame) -> bool:
        """As in a log that several runs were appended to."""

    @abstractmethod
    def read(self, frame: Frame) -> None: ...

    def close(self) -> Ending:
        self.done += self.open_tools.values()
        self.open_tools.clear()
        return self.ending or Ending(status=LOST, at=self.now, error_type=c.LOST)

    def next_number(self) -> int:
        self._numbered += 1
        return self._numbered

    def begin_tool(self, key: Hashable, name: str | None, tool_id: str | None) -> Tool:
        if key in self.open_tools:
            self.done.append(self.open_tools.pop(key))
        elif len(self.open_tools) >= MAX_OPEN:
            self.done.append(self.open_tools.pop(next(iter(self.open_tools))))
        tool = self.open_tools[key] = Tool(number=self.next_number(), name=name, start=self.now, id=tool_id)
        return tool

    def end_tool(self, key: Hashable, status: str, duration: int | None = None) -> Tool | None:
        if (tool := self.open_tools.pop(key, None)) is not None:
            tool.end, tool.status, tool.duration = self.now, status, duration
            tool.error_type = c.TOOL_ERROR if status == c.ERROR else None
            self.done.append(tool)
        return tool

    def end_call(self, call: Call) -> None:
        self.done.append(call)
        self.notes.call(call, self.provider)


class SessionReader(Reader):
    """For the file that a CLI keeps of a session. It has no end, and other files may repeat its messages.

    A call that it gives twice under one id is one call, with the fuller counts.
    """

    def __init__(self, notes: Notes, cwd: Path) -> None:
        super().__init__(notes, cwd)
        # By a subagent's id, the id of the tool call that launched it.
        self.launches: Recent[str] = Recent()
        # The ids of the tool calls that are the `parent` of some work, by their numbers.
        self.launchers: Recent[str] = Recent()
        # The sessions whose rows it has copied.
        self.copied: set[str] = set()

    def look_ahead(self, path: Path) -> None:
        """Before the first row, if the rows come from a file."""

    @staticmethod
    def subagent_files(path: Path) -> Iterable[Path]:
        """Where the subagents are, if `path` is a file of this CLI. A name ends with the subagent's id."""
        return ()

    def note_launch(self, agent: str | None, tool_id: str | None) -> None:
        if agent and tool_id and not self.launches.get(agent):
            self.launches.put(agent, tool_id)

    def close(self) -> Ending:
        self.ending = self.ending or Ending(status=c.SUSPENDED, at=self.now)
        return super().close()
