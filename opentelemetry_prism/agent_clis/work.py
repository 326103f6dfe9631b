"""What a stream says was done, and when. Nothing here holds content."""

from dataclasses import dataclass, field
from typing import NamedTuple

from opentelemetry_prism.trajectories.usage import Tokens

LOST = "lost"


class Arrival(NamedTuple):
    """When bytes came out of a pipe, and how often it had fallen silent by then.

    It is not `exact` if they may have lain in the pipe for a while.
    """

    at: int
    pauses: int
    exact: bool


class Moment(NamedTuple):
    """A frame's place in time. `stamp` is its own timestamp.

    `offset` only orders frames, and spaces them by their reported durations. It counts from `origin`, which
    the latest timestamp so far gives.
    """

    offset: int = 0
    origin: int | None = None
    stamp: int | None = None
    arrival: Arrival | None = None


@dataclass(slots=True, kw_only=True)
class Work:
    """`number` is its place in the stream, and `parent` is that of the tool whose subagent did it.

    `duration` is what the CLI reported. With no `start`, only its end is known.
    `request_id` is that of the API request that made it or asked for it.
    """

    number: int
    name: str | None
    start: Moment | None
    end: Moment | None = None
    id: str | None = None
    parent: int | None = None
    duration: int | None = None
    error_type: str | None = None
    request_id: str | None = None


@dataclass(slots=True, kw_only=True)
class Call(Work):
    """`least_output` is set in place of an output count that is not final.

    `details` are the attributes that change its price.
    """

    tokens: Tokens
    turn: int | None = None
    least_output: int | None = None
    details: dict[str, object] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Tool(Work):
    """With no `status`, the stream never ended it."""

    status: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Ending:
    """The closing frame. `uncounted_output` is thinking that the CLI leaves out of `tokens`."""

    status: str
    at: Moment
    error_type: str | None = None
    limit: str | None = None
    duration: int | None = None
    tokens: Tokens | None = None
    uncounted_output: int = 0
    cost: float | None = None
