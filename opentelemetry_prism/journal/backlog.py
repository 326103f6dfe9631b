"""What the journal holds and still owes, for `status`, the self-metrics and the line at exit."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from opentelemetry_prism.journal.cursor import Cursor, Role
from opentelemetry_prism.journal.format import Kind, NewerFormatError, count_spans, scan
from opentelemetry_prism.journal.reader import notice_newer_format
from opentelemetry_prism.journal.slots import UNBOUND, DiskSlot, Slot, list_slots


@dataclass(slots=True)
class Backlog:
    """`oldest` is when the oldest unsent span was appended, in Unix milliseconds."""

    spans: int = 0
    bytes: int = 0
    oldest: int | None = None

    def add(self, slot: Slot, role: Role) -> None:
        cursor = slot.cursor(role)
        self.spans -= len(cursor.ahead)
        dated = False
        for segment in slot.segments():
            if segment < cursor.position.segment:
                continue
            if dated and isinstance(slot, DiskSlot) and (tally := slot.tally(segment)):
                self.spans += tally
                self.bytes += slot.size(segment)
                continue
            data = slot.read(segment, cursor.position.offset if segment == cursor.position.segment else 0)
            if spans := count_spans(data):
                self.spans += spans
                self.bytes += len(data)
                dated = True
                first = next((item for item in scan(data, complete=False) if item.kind == Kind.SPAN), None)
                if first and (self.oldest is None or first.time // 1_000_000 < self.oldest):
                    self.oldest = first.time // 1_000_000
        self.spans = max(0, self.spans)


@dataclass(slots=True)
class DestinationState:
    """One destination over all its slots. The key UNBOUND stands for spans recorded with no endpoint."""

    role: Role
    key: str
    backlog: Backlog = field(default_factory=Backlog)
    spans_by_slot: dict[str, int] = field(default_factory=dict)
    live_writers: int = 0
    cursors: list[Cursor] = field(default_factory=list)

    @property
    def name(self) -> str | None:
        return next((cursor.name for cursor in self.cursors if cursor.name), None)

    @property
    def last_success(self) -> int | None:
        return max((cursor.last_success for cursor in self.cursors if cursor.last_success), default=None)

    @property
    def last_error(self) -> tuple[int, str] | None:
        errors = ((cursor.last_error_time, cursor.last_error) for cursor in self.cursors)
        return max(((time, error) for time, error in errors if time and error), default=None)


def backlog_of(slots: Iterable[Slot], role: Role) -> Backlog:
    backlog = Backlog()
    for slot in slots:
        with suppress(OSError):  # Its writer has said that the journal cannot be used.
            backlog.add(slot, role)
    return backlog


def destination_states(directory: Path) -> list[DestinationState]:
    states: dict[tuple[Role, str], DestinationState] = {}
    for slot in list_slots(directory):
        try:
            slot.check_format()
            for role, key in () if slot.is_local else ({Role.OTLP: UNBOUND} | slot.keys).items():
                state = states.setdefault((role, key), DestinationState(role, key))
                before = state.backlog.spans
                state.backlog.add(slot, role)
                state.spans_by_slot[slot.path.name] = state.backlog.spans - before
                state.live_writers += slot.has_live_writer()
                state.cursors.append(slot.cursor(role))
        except NewerFormatError as error:
            notice_newer_format(slot, error)
    return list(states.values())


def failing_export(directory: Path | None) -> str | None:
    """The latest error of a destination that is owed spans and has accepted none since."""
    states: dict[tuple[Role, str], DestinationState] = {}
    owed = set()
    for slot in list_slots(directory) if directory else ():
        for destination in slot.keys.items():
            cursor = slot.cursor(destination[0])
            states.setdefault(destination, DestinationState(*destination)).cursors.append(cursor)
            if cursor.last_error and cursor.position < slot.end():
                owed.add(destination)
    errors = ((states[each].last_error, states[each].last_success or 0) for each in owed)
    return max((error for error, success in errors if error and error[0] > success), default=(0, None))[1]


def disk_bytes(directory: Path) -> int:
    return sum(slot.size(segment) for slot in list_slots(directory) for segment in slot.segments())
