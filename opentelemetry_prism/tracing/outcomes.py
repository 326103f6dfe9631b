"""What an exception means for a span. Only its type is read: its message may quote a prompt."""

from opentelemetry_prism import conventions
from opentelemetry_prism.backports import grouped_errors
from opentelemetry_prism.tracing import values

# A group of exceptions ends work with the first of these that any member does.
_PRECEDENCE = (conventions.FAILED, conventions.SUSPENDED, conventions.SUCCEEDED, conventions.CANCELLED)
_registered: dict[str, str] = {}


def register_pauses(*kinds: type[BaseException] | str) -> None:
    """A framework raises these to wait for an approval or an answer. They suspend any scope that they leave.

    A kind is a class, or its name as `error.type` would give it. It stands for its subclasses too, but for
    those that are registered themselves.
    """
    _register(conventions.SUSPENDED, kinds)


def register_returns(*kinds: type[BaseException] | str) -> None:
    """A framework raises these to hand over a result, so a scope that they leave has succeeded."""
    _register(conventions.SUCCEEDED, kinds)


def classify(error: object) -> tuple[str, str | None]:
    """The status and `error.type` of work that ended with this exception, error type or None."""
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return conventions.SUCCEEDED, None
    if not isinstance(error, BaseException):
        return conventions.FAILED, values.text(error) or conventions.UNKNOWN_ERROR
    status = _status(error)
    return status, _name(type(error)) if status == conventions.FAILED else None


def _register(status: str, kinds: tuple[type[BaseException] | str, ...]) -> None:
    _registered.update({kind if isinstance(kind, str) else _name(kind): status for kind in kinds})


def _name(kind: type) -> str:
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"


def _status(error: BaseException) -> str:
    if members := grouped_errors(error):
        return min(map(_status, members), key=_PRECEDENCE.index)
    for kind in type(error).__mro__:
        if status := _registered.get(_name(kind)):
            return status
    return conventions.CANCELLED if _is_deliberate_stop(error) else conventions.FAILED


def _is_deliberate_stop(error: BaseException) -> bool:
    if isinstance(error, Exception):
        return type(error).__name__ == "CancelledError"  # That of concurrent.futures.
    # asyncio, trio, greenlets, generators and Ctrl-C all stop work with a BaseException.
    return not isinstance(error, SystemExit)
