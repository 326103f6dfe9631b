"""The one failure guard, and the one way to tell the user something."""

import functools
import logging
import sys
import traceback
from collections.abc import Callable, Hashable
from pathlib import Path
from types import TracebackType
from typing import ParamSpec, TypeVar

from opentelemetry_prism.variables import ContextVar

P = ParamSpec("P")
R = TypeVar("R")

ErrorListener = Callable[[Exception], object]

logger = logging.getLogger("opentelemetry_prism")
error_listeners: list[ErrorListener] = []

_MAX_NOTICES = 1024
_noticed: set[Hashable] = set()
_in_listener = ContextVar("prism_in_listener", default=False)


def notice(message: str, *, key: Hashable = None) -> None:
    """Warn once per process for each key, which is the message itself by default."""
    key = message if key is None else key
    if key not in _noticed and len(_noticed) < _MAX_NOTICES:
        _noticed.add(key)
        warn(message)


def warn(message: str) -> None:
    try:
        logger.warning("opentelemetry-prism: %s", message)
        if _is_only_exported() and sys.stderr is not None:
            print(f"opentelemetry-prism: {message}", file=sys.stderr)
    except Exception as error:  # noqa: BLE001 - the app's own log handler or filter raised
        tell_listeners(error)


def _is_only_exported() -> bool:
    """OpenTelemetry's handler silences Python's fallback to stderr, and its backend may be what failed."""
    handlers = [*logger.handlers, *(logging.root.handlers if logger.propagate else ())]
    owners = {type(handler).__module__.partition(".")[0] for handler in handlers}
    return owners == {"opentelemetry"} and logger.isEnabledFor(logging.WARNING)


def tell_listeners(error: Exception) -> None:
    """Pass a failure to `on_error`. A listener that raises, or fails in turn, changes nothing."""
    if _in_listener.get():
        return
    token = _in_listener.set(True)
    try:
        for listener in tuple(error_listeners):
            try:
                listener(error)
            except Exception:  # noqa: BLE001
                continue
    finally:
        _in_listener.reset(token)


def report(stage: str, error: Exception) -> None:
    """Record a failure of ours. The log gets its type and place only: its text may quote a prompt."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        place = f" at {Path(frame.f_code.co_filename).name}:{line}"
    kind = type(error).__name__
    notice(f"{stage} failed ({kind}{place}). The application is not affected.", key=(stage, kind))
    tell_listeners(error)


class Guard:
    """A reusable `with` block whose failures are reported, not raised.

    Cancellation, KeyboardInterrupt and SystemExit pass. The app's own code must run outside the block.
    """

    __slots__ = ("_stage",)

    def __init__(self, stage: str) -> None:
        self._stage = stage

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if isinstance(error, Exception):
            report(self._stage, error)
            return True
        return False


def guarded(stage: str) -> Callable[[Callable[P, R]], Callable[P, R | None]]:
    """`Guard` as a decorator: the function returns None when it fails."""

    def decorate(function: Callable[P, R]) -> Callable[P, R | None]:
        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R | None:
            try:
                return function(*args, **kwargs)
            except Exception as error:  # noqa: BLE001
                report(stage, error)
                return None

        return call

    return decorate
