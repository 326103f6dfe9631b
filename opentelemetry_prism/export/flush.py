"""Delivering dead processes' spans on request, from a process that records none."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from opentelemetry_prism.export.adoption import adopt, orphans
from opentelemetry_prism.export.batch_sender import BatchSender
from opentelemetry_prism.export.destinations import Destination
from opentelemetry_prism.export.retry_policy import ACCEPTED, backoff
from opentelemetry_prism.journal.backlog import backlog_of
from opentelemetry_prism.journal.drop_counts import DropCounts
from opentelemetry_prism.settings import Settings

_MAX_RETRY_AFTER = 60.0


@dataclass(frozen=True, slots=True)
class Flushed:
    sent: int
    dropped: int
    pending: int
    failure: str | None


def flush_destination(
    directory: Path,
    destination: Destination,
    config: Settings,
    *,
    redirect: bool,
    on_progress: Callable[[int, int], None],
) -> Flushed:
    """Goes on while the backend accepts. `on_progress` gets the spans sent, and those owed at the start."""
    drop_counts = DropCounts(directory)
    batch_sender = BatchSender(destination, config.max_batch_spans, drop_counts)
    address = destination.address
    total = backlog_of(orphans(directory, address, redirect=redirect), address.role).spans
    failures, failing_since = 0, 0.0

    def report_progress() -> bool:
        on_progress(batch_sender.sent, total)
        return False

    try:
        while True:
            progress = batch_sender.last_progress
            answer = (
                adopt(orphans(directory, address, redirect=redirect), batch_sender, report_progress)
                or ACCEPTED
            )
            if not failures or batch_sender.last_progress != progress:
                failures, failing_since = 0, time.monotonic()
            failures += 1
            patience_is_over = time.monotonic() > failing_since + config.exit_timeout and failures > 2
            if answer is ACCEPTED or answer.needs_a_person or patience_is_over:
                break
            if answer.retry_after > _MAX_RETRY_AFTER:
                break
            time.sleep(backoff(answer, failures, random.random(), hurried=True))
    finally:
        batch_sender.close()
        drop_counts.save()
    report_progress()
    pending = backlog_of(orphans(directory, address, redirect=redirect), address.role).spans
    failure = None if answer is ACCEPTED else answer.cause
    return Flushed(batch_sender.sent, drop_counts.own.dropped.total(), pending, failure)
