"""Read models over spans and the journal."""

from opentelemetry_prism.timeline.alerts import AlertTracker
from opentelemetry_prism.timeline.api import project_run, summarize_run, summarize_session
from opentelemetry_prism.timeline.digests import digest
from opentelemetry_prism.timeline.flags import health
from opentelemetry_prism.timeline.journal import open_journal
from opentelemetry_prism.timeline.windows import window

__all__ = [
    "AlertTracker",
    "digest",
    "health",
    "open_journal",
    "project_run",
    "summarize_run",
    "summarize_session",
    "window",
]
