"""What a destination's answer means, and how long to wait after it. Pure."""

from dataclasses import dataclass
from enum import Enum, auto

MAX_RETRY_AFTER = 3600.0


class Verdict(Enum):
    ACCEPTED = auto()
    RETRY = auto()  # A passing fault.
    HOLD = auto()  # A fault that a person must mend.
    UNSUPPORTED = auto()  # As HOLD, and the backend may simply not take this signal.
    TOO_LARGE = auto()
    REFUSED = auto()  # The data's fault, unless everything is refused.
    SERVER_ERROR = auto()  # The backend's fault, unless only this data causes it.


@dataclass(frozen=True, slots=True)
class Answer:
    """`cause` is shown and stored, so it holds no header and no credential."""

    verdict: Verdict
    cause: str = ""
    retry_after: float = 0
    rejected: int = 0
    timed_out: bool = False

    @property
    def needs_a_person(self) -> bool:
        return self.verdict in (Verdict.HOLD, Verdict.UNSUPPORTED)


class ExportError(Exception):
    """What `on_error` receives when a request fails."""


ACCEPTED = Answer(Verdict.ACCEPTED)
INSECURE = Answer(
    Verdict.HOLD,
    "credentials are not sent unencrypted to another host. Use https, or set "
    "OTEL_PRISM_ALLOW_INSECURE_HTTP=true",
)
TLS_FAILED = Answer(
    Verdict.RETRY, "TLS failed. Check OTEL_EXPORTER_OTLP_CERTIFICATE and the client certificate"
)
PROXY_FAILED = Answer(Verdict.RETRY, "the proxy cannot be reached, or refuses")
CONNECTION_FAILED = Answer(Verdict.RETRY, "the connection failed. Check that the backend is running")
NO_DESCRIPTOR = Answer(Verdict.RETRY, "the process has no file descriptor free")
CHECK_CREDENTIALS = "Check the credentials in OTEL_EXPORTER_OTLP_HEADERS"
CHECK_ENDPOINT = "Check OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_PROTOCOL"
CHECK_REQUIREMENTS = "If it refuses every request, it may need a header or another protocol"


def partial_success(rejected: int, message: str) -> Answer:
    return Answer(Verdict.ACCEPTED, message, rejected=max(0, rejected))


def from_http_status(status: int, retry_after: float = 0) -> Answer:
    """For every status but 2xx."""
    if status in (408, 429, 502, 503, 504):
        verdict, advice = Verdict.RETRY, "The backend is busy or down"
    elif status in (400, 422):
        verdict, advice = Verdict.REFUSED, CHECK_REQUIREMENTS
    elif status == 413:
        verdict, advice = Verdict.TOO_LARGE, "The request is too large for it"
    elif status == 500:
        verdict, advice = Verdict.SERVER_ERROR, "See the backend's log"
    elif status in (401, 403):
        verdict, advice = Verdict.HOLD, CHECK_CREDENTIALS
    elif status in (404, 405, 415, 501):
        verdict, advice = Verdict.UNSUPPORTED, CHECK_ENDPOINT
    elif 300 <= status < 400:
        verdict, advice = Verdict.HOLD, "Redirects are not followed: set the endpoint to the final address"
    else:
        verdict, advice = Verdict.HOLD, CHECK_ENDPOINT
    return Answer(verdict, f"HTTP {status}. {advice}", min(max(0, retry_after), MAX_RETRY_AFTER))


def backoff(answer: Answer, failures: int, jitter: float, *, hurried: bool = False) -> float:
    """Seconds until the next attempt, after `failures` in a row. `jitter` is between 0 and 1.

    `hurried` is for while someone waits: a flush, or the end of the process.
    """
    if hurried:
        first, longest = 0.1, 1.0
    elif answer.verdict is Verdict.RETRY:
        first, longest = 0.5, 15.0
    else:
        first, longest = 2.0, 60.0
    delay = min(longest, first * 2.0 ** min(failures - 1, 16))
    return max(delay * (0.75 + jitter / 2), answer.retry_after)
