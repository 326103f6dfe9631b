"""The events that start and end an agent's run."""

from collections.abc import Callable
from functools import partial

from opentelemetry_prism import conventions as c
from opentelemetry_prism.tracing import metrics
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.events.fields import Event
from opentelemetry_prism.tracing.events.steps import record_usage
from opentelemetry_prism.tracing.events.tracks import Track

_MAX_AXES = 32
_LIMITS = (
    "maxTurns",
    "maxProviderAttempts",
    "maxToolRounds",
    "maxToolCalls",
    "maxWallTimeMs",
    "maxRequestBytes",
    "maxResponseBytes",
    "maxInputTokens",
    "maxOutputTokens",
    "maxTotalTokens",
    "maxCost",
)


class _UntimedRun(Run):
    """Known only by its ending, so it has no duration to record."""

    def _conclude(self, ended_at: int) -> None:
        self._buffered[c.UNTIMED] = True
        super()._conclude(ended_at)

    def _measure(self, recorder: metrics.Recorder, seconds: float, source: metrics.Source) -> None:
        return None


def _started(track: Track, event: Event) -> None:
    if track.may_start(event):
        track.start("run", Run(event.fields.text("agentName"), run_id=track.id), event)


def _resumed(track: Track, event: Event) -> None:
    if _is_new_version(track, event):
        _started(track, event)


def _finished(track: Track, event: Event) -> None:
    # The calls of a run whose start was missed are not below its span, where its total would repeat them.
    has_total = track.is_open or not track.has_call_usage
    if run := _ending_run(track, event):
        if has_total:
            record_usage(run, event.fields.part("usage"), track.uncounted_input)
        if limit := event.fields.choice("finishReason", ("turn_limit", "token_limit")):
            track.limit = track.limit or (limit, None, None)
        _end(track, run, event, c.DENIED if event.fields.text("finishReason") == "refusal" else c.SUCCEEDED)


def _failed(track: Track, event: Event) -> None:
    if run := _ending_run(track, event):
        error = event.fields.part("error")
        _end(track, run, event, c.CANCELLED if error.is_abort() else c.FAILED, error.error_type())


def _interrupted(status: str, track: Track, event: Event) -> None:
    if not _is_new_version(track, event):
        return
    # A denial is the only event of the resumption that it ends.
    if status == c.DENIED and isinstance(track.scope, Run) and track.scope.status == c.SUSPENDED:
        track.start("run", _UntimedRun(track.scope.name, run_id=track.id), event)
    if run := _ending_run(track, event):
        _end(track, run, event, status)


def _limit_exceeded(track: Track, event: Event) -> None:
    breach = event.fields.part("breach")
    if track.limit is None or track.limit[2] is None:
        track.limit = (breach.choice("limit", _LIMITS), breach.number("observed"), breach.number("maximum"))


def _budget_exhausted(track: Track, event: Event) -> None:
    track.limit = track.limit or (event.fields.choice("limit", _LIMITS), None, None)
    for other in event.fields.parts("closestOtherAxes", _MAX_AXES):
        if (axis := other.choice("axis", _LIMITS)) and (share := other.number("usedRatio")) is not None:
            track.closest[axis] = share


def _is_new_version(track: Track, event: Event) -> bool:
    """A checkpoint's version shows a repeat even after the run has resumed."""
    version = event.fields.count("version")
    return version is None or track.memory.is_new((track.id, event.type, "version", version))


def _ending_run(track: Track, event: Event) -> Run | None:
    if track.scope is None:
        track.start("run", _UntimedRun(event.fields.text("agentName"), run_id=track.id), event)
    return track.scope if isinstance(track.scope, Run) and track.is_open else None


def _end(track: Track, run: Run, event: Event, status: str, error: str | None = None) -> None:
    if track.limit is not None:
        run.exhaust(*track.limit, track.closest)
        status = c.EXHAUSTED
    track.end(status, error, track.time_of(event))


HANDLERS: dict[str, Callable[[Track, Event], None]] = {
    "agent_started": _started,
    "agent_resumed": _resumed,
    "agent_finished": _finished,
    "agent_suspended": partial(_interrupted, c.SUSPENDED),
    "agent_denied": partial(_interrupted, c.DENIED),
    "error": _failed,
    "run_limit_exceeded": _limit_exceeded,
    "budget_exhausted": _budget_exhausted,
}
