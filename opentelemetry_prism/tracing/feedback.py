"""Feedback on a run, and evaluations of it. They hold numbers, booleans and fixed words, never text."""

import re
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, Span, set_span_in_context

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import contexts, endings, metrics, providers, references, values

MAX_COUNT = 64
_STATUSES = (c.SCORED, c.SKIPPED, c.FAILED)
_RUN_ID = re.compile(r"\S{1,128}")


@guarded("Recording feedback")
def feedback(
    run_id: str,
    rating: float | None = None,
    has_comment: bool | None = None,
    tag_count: int | None = None,
    scorer_count: int | None = None,
    evaluation_count: int | None = None,
) -> None:
    """What a person thought of a run, live or ended. A rating above zero is good, and one below is bad.

    `scorer_count` and `evaluation_count` say how many scorers and evaluations the feedback is linked to.
    """
    # Thumbs up and down often arrive as a boolean.
    value = (1.0 if rating else -1.0) if isinstance(rating, bool) else values.signed(rating)
    scorers, evaluations = _bounded(scorer_count), _bounded(evaluation_count)
    attributes = {
        c.FEEDBACK_RATING: value,
        c.FEEDBACK_HAS_COMMENT: values.flag(has_comment),
        c.FEEDBACK_TAG_COUNT: _bounded(tag_count),
        c.FEEDBACK_SCORER_COUNT: scorers,
        c.FEEDBACK_EVALUATION_COUNT: evaluations,
    }
    labels: dict[str, str | bool] = {
        c.FEEDBACK_RATING_BUCKET: _bucket(value),
        c.FEEDBACK_LINKED: bool(scorers or evaluations),
    }
    _record(run_id, c.FEEDBACK_EVENT, attributes, c.FEEDBACK_COUNT, labels)


@guarded("Recording an evaluation")
def evaluation(
    run_id: str,
    name: str | None = None,
    status: str | None = None,
    score: float | None = None,
    has_reason: bool | None = None,
) -> None:
    """A scorer's result for a run, live or ended. `status` is `scored`, `skipped` or `failed`."""
    value = float(score) if isinstance(score, bool) else values.signed(score)
    outcome = _status(status, value)
    attributes = {
        c.EVALUATION_NAME: values.identifier(name),
        c.EVALUATION_STATUS: outcome,
        c.EVALUATION_SCORE: value,
        c.EVALUATION_HAS_REASON: values.flag(has_reason),
    }
    labels: dict[str, str | bool] = {c.EVALUATION_STATUS: outcome} if outcome else {}
    _record(run_id, c.EVALUATION_EVENT, attributes, c.EVALUATION_COUNT, labels)


def _status(given: object, score: float | None) -> str | None:
    if given is None:
        return None if score is None else c.SCORED
    word = (values.text(given) or "").lower()
    return word if word in _STATUSES else c.OTHER


def _bounded(value: object) -> int | None:
    count = values.count(value)
    return None if count is None else min(count, MAX_COUNT)


def _bucket(rating: float | None) -> str:
    if rating is None:
        return "none"
    return "positive" if rating > 0 else "negative" if rating < 0 else "neutral"


def _record(
    run_id: object, name: str, attributes: dict[str, Any], counter: str, labels: dict[str, str | bool]
) -> None:
    if settings.current().disabled:
        return
    key = values.text(run_id) or ""
    run = references.open_run(key)
    if run is not None and run.add_verdict(name, attributes):
        span = run.span
    else:
        span = _leave_span(name, attributes, (run.context if run else None) or _context_of(key))
    if recorder := metrics.recorder():
        recorder.count(counter, labels, metrics.exemplar(span, None))


def _context_of(run_id: str) -> Context:
    """Never the caller's context: the request that brings feedback is not the run that it is about."""
    if reference := references.find(run_id):
        stamped = Context({contexts.STAMP: reference.stamp})
        return set_span_in_context(NonRecordingSpan(reference.span_context), stamped)
    return Context({contexts.STAMP: {c.RUN_ID: run_id} if _RUN_ID.fullmatch(run_id) else {}})


def _leave_span(name: str, attributes: dict[str, Any], context: Context) -> Span:
    known = {key: value for key, value in attributes.items() if value is not None}
    span = providers.tracer().start_span(name, context, attributes={**contexts.stamp(context), **known})
    endings.end(span, None)
    return span
