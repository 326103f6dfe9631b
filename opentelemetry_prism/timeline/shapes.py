"""The JSON of a window. Times are Unix milliseconds, and the key of an unknown value is absent."""

from typing import Literal, TypedDict

from opentelemetry_prism.backports import NotRequired

VERSION = 1

LaneKind = Literal["you", "agent", "workflow", "remote", "group"]
Severity = Literal["info", "warning", "critical"]
AlertKind = Literal["lost", "errors", "runaway", "stuck", "waiting"]
RequestKind = Literal["run", "delegation", "message"]


class Lane(TypedDict):
    """`id` is "you", or the kind, a colon and the name. A group's `members` are lane ids."""

    id: str
    kind: LaneKind
    name: str
    # Only if all its runs have this one.
    label: NotRequired[str]
    members: NotRequired[list[str]]
    # Those of its listed runs, 20 at most.
    services: NotRequired[list[str]]
    hosts: NotRequired[list[str]]


class Bar(TypedDict):
    """One that is still running has no `end_ms`."""

    span_id: str
    trace_id: str
    lane: str
    start_ms: float
    end_ms: NotRequired[float]
    status: str
    error: NotRequired[str]
    # Runs only. `group` is a lane id.
    run_id: NotRequired[str]
    label: NotRequired[str]
    group: NotRequired[str]
    model: NotRequired[str]
    service: NotRequired[str]
    host: NotRequired[str]
    # Runaways only.
    turns: NotRequired[int]
    # Tool calls only.
    name: NotRequired[str]


class Arrow(TypedDict):
    """A request. It is unanswered while it has no `end_ms`. `working` says that its work is under way."""

    id: str
    kind: RequestKind
    sender: str
    recipient: str
    trace_id: str
    start_ms: float
    end_ms: NotRequired[float]
    status: NotRequired[str]
    length: NotRequired[int]
    reply_length: NotRequired[int]
    working: NotRequired[bool]
    # In `stuck` only: a request that was made beneath it is stuck too, and has the alert.
    stuck_below: NotRequired[bool]


class Edge(TypedDict):
    """`requests` were sent in the window, and `answered` or `lost` in it. The `unanswered` are open."""

    sender: str
    recipient: str
    requests: int
    answered: int
    lost: int
    unanswered: int
    mean_latency_ms: NotRequired[float]


class Utilization(TypedDict):
    """The parts add up to `busy_ms`. `profile` is the busy share of each slice of a thinned window."""

    lane: str
    busy_ms: float
    share: float
    model_ms: NotRequired[float]
    tool_ms: float
    other_ms: float
    profile: NotRequired[list[float]]


class Tokens(TypedDict, total=False):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int


class ToolUse(TypedDict):
    name: str
    calls: int
    errors: int


class Figures(TypedDict):
    """`runs` overlap the window. `outcomes` are of those that ended in it, and `failed` includes lost."""

    runs: int
    begun: int
    running: int
    failed: int
    outcomes: dict[str, int]
    tokens: Tokens
    tool_calls: int
    unanswered: int


class Agent(Figures):
    """`waiting` is the part of its `unanswered` requests that is not being worked on, or is stuck.

    `stuck` are the stuck requests to it, and from it to a remote party. `runaways` have the most turns first.
    """

    lane: str
    name: str
    label: NotRequired[str]
    waiting: int
    waiting_since_ms: NotRequired[float]
    stuck: int
    stuck_since_ms: NotRequired[float]
    # When its first failed run and its first lost run ended.
    failed_since_ms: NotRequired[float]
    lost_since_ms: NotRequired[float]
    runaways: list[Bar]
    tools: list[ToolUse]
    failures: list[Bar]


class Trace(TypedDict):
    """What the window lacks.

    `shorter`: the journal begins inside it, at `since_ms`. `truncated`: `thinned`, or shorter with spans
    `dropped`. `thinned`: only some bars and arrows are listed. Totals are never thinned.
    """

    since_ms: NotRequired[float]
    shorter: bool
    truncated: bool
    thinned: bool
    dropped: int
    # About how many could not be read, if any.
    damaged_records: NotRequired[int]
    sampled: bool
    in_memory: bool
    calls_outside_agents: int
    # The part of them that is outside any workflow too.
    lone_calls: int


class Export(TypedDict):
    failing: bool
    error: NotRequired[str]


class Team(TypedDict):
    """Of the `open_count` open requests, `open_requests` are the 20 open longest, and `stuck` are those open
    for `stuck_after_ms` or more. `waits` are 50 of them: first those that make an agent `waiting`.
    """

    lanes: list[Lane]
    runs: list[Bar]
    tools: list[Bar]
    arrows: list[Arrow]
    edges: list[Edge]
    edge_count: int
    utilization: list[Utilization]
    agents: list[Agent]
    totals: Figures
    open_requests: list[Arrow]
    open_count: int
    waits: list[Arrow]
    stuck: list[Arrow]


class Window(Team):
    """Its own lanes and figures are about agents. `workflows` has the same about workflows under no agent."""

    version: int
    from_ms: float
    to_ms: float
    window_ms: float
    stuck_after_ms: float
    workflows: Team
    trace: Trace
    export: Export


class Flag(TypedDict):
    code: AlertKind | Literal["busy", "idle"]
    severity: Severity
    detail: str


class AgentHealth(TypedDict):
    lane: str
    name: str
    label: NotRequired[str]
    flags: list[Flag]


class Health(TypedDict):
    version: int
    from_ms: float
    to_ms: float
    ok: bool
    agents: list[AgentHealth]
    workflows: list[AgentHealth]
    export: Export


class Alert(TypedDict):
    id: str
    kind: AlertKind
    severity: Severity
    lane: str
    since: float
    detail: str
    resolved_at: NotRequired[float]


class Alerts(TypedDict):
    version: int
    open: list[Alert]
    resolved: list[Alert]
    changed: bool
    stale: bool
