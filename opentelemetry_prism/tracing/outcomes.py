"""What an exception means for a span. Only its type is read: its message may quote a prompt."""

from opentelemetry_prism import conventions
from opentelemetry_prism.backports import grouped_errors
from opentelemetry_prism.tracing import values


def classify(error: object) -> tuple[str, str | None]:
    """The status and `error.type` of work that ended with this exception, error type or None."""
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return conventions.SUCCEEDED, None
    if not isinstance(error, BaseException):
        return conventions.FAILED, values.text(error) or conventions.UNKNOWN_ERROR
    if _is_deliberate_stop(error):
        return conventions.CANCELLED, None
    kind = type(error)
    prefix = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    return conventions.FAILED, prefix + kind.__qualname__


def _is_deliberate_stop(error: BaseException) -> bool:
    if members := grouped_errors(error):
        return all(map(_is_deliberate_stop, members))
    if isinstance(error, Exception):
        return type(error).__name__ == "CancelledError"  # That of concurrent.futures.
    # asyncio, trio, greenlets, generators and Ctrl-C all stop work with a BaseException.
    return not isinstance(error, SystemExit)
