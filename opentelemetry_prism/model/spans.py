"""A span as readers see it. Ids are lower-case hex, and times are Unix nanoseconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opentelemetry_prism import conventions as names
from opentelemetry_prism.model.dialects import Operation, read_operation, text

# Stands for the end of a span that has none yet, where a number is needed.
OPEN = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    time_ns: int
    attributes: Mapping[str, object]


@dataclass(frozen=True, slots=True)
class Span:
    """A span that is still open has no `end_ns`. `sampled` says that its process kept only some traces.

    `part_of` names a run with no span of its own. Unless a run is above it, this is a root of that one.
    """

    trace_id: str
    span_id: str
    parent_id: str | None
    name: str
    start_ns: int
    end_ns: int | None
    attributes: Mapping[str, object] = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    failed: bool = False
    service: str | None = None
    sampled: bool = False
    service_version: str | None = None
    host: str | None = None
    part_of: str | None = None
    operation: Operation = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "operation", read_operation(self.attributes, self.name))

    @property
    def duration_ns(self) -> int | None:
        if self.end_ns is None or self.attributes.get(names.UNTIMED):
            return None
        return max(self.end_ns - self.start_ns, 0)

    @property
    def lost(self) -> bool:
        return self.attributes.get(names.ERROR_TYPE) == names.LOST

    @property
    def run_id(self) -> str | None:
        """The run that this span is, or is part of. Other libraries' agents have none."""
        return text(self.attributes, names.RUN_ID)

    @property
    def status(self) -> str:
        if self.lost:
            return "lost"
        if self.end_ns is None:
            return "running"
        stated = text(
            self.attributes, names.TOOL_STATUS, names.NODE_STATUS, names.RUN_STATUS, names.WORKFLOW_STATUS
        )
        if stated in _OTHER_ENDINGS:
            return stated
        return "failed" if self.failed else "succeeded"

    @property
    def error_type(self) -> str | None:
        if not self.failed or self.lost:
            return None
        raised = (text(event.attributes, "exception.type") for event in reversed(self.events))
        return text(self.attributes, names.ERROR_TYPE) or next(filter(None, raised), None)


_OTHER_ENDINGS = ("cancelled", "suspended", "denied", "exhausted", "blocked", "skipped")
