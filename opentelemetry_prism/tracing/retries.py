"""Which failed attempt a model call follows, so that one call is one run however often it is tried.

A retry is made by the thread or task that saw the failure, so a context variable keeps concurrent calls
apart. On its own, an attempt follows the failure whose number is one less. Inside a `Retries` block it
follows any, which covers a fallback and a library that numbers each try from 1.
"""

from collections.abc import Callable
from contextvars import Token
from typing import NamedTuple

from opentelemetry.trace import SpanContext

from opentelemetry_prism.variables import ContextVar


class Failure(NamedTuple):
    """`first` is the first attempt of its call. `place` tells the parent span and the kind of work."""

    first: SpanContext
    place: tuple[int, bool]
    model: str | None
    attempt: int


class Retries:
    """A `with` block around one call and all its attempts. Inside another such block it does nothing."""

    failure: Failure | None = None
    # True if the block is entered again for the next attempt.
    goes_on = False
    _token: "Token[Retries | None] | None" = None
    _held: Callable[[], object] | None = None

    @property
    def is_open(self) -> bool:
        return self._token is not None

    def __enter__(self) -> Callable[[object], None]:
        outer = _current.get()
        if outer is None or not outer.is_open:
            self._token = _current.set(self)
        return _ignore

    def __exit__(self, *error: object) -> None:
        token, self._token = self._token, None
        if token is not None:
            if not self.goes_on:
                self.release()
            try:  # noqa: SIM105 - this runs for each call
                _current.reset(token)
            except (ValueError, LookupError):
                pass  # The collector is closing an abandoned coroutine, in another context.

    def release(self) -> None:
        held, self._held, self.failure = self._held, None, None
        if held is not None:
            held()


_current: ContextVar[Retries | None] = ContextVar("prism_retries", default=None)
current = _current.get


def note(failure: Failure) -> None:
    retries = _current.get()
    if retries is None or not retries.is_open:
        _current.set(retries := Retries())
    retries.failure = failure


def follow(place: tuple[int, bool], model: str | None, attempt: int | None) -> Failure | None:
    """The failure that an attempt now starting follows. Only one attempt gets it."""
    retries = _current.get()
    if retries is None or (failure := retries.failure) is None or failure.place != place:
        return None
    if not retries.is_open and (model, attempt) != (failure.model, failure.attempt + 1):
        return None
    retries.failure = None
    return failure


def hold(finish: Callable[[], object]) -> bool:
    """Has `finish` called once no retry can follow. Returns False outside a block, where nothing tells."""
    retries = _current.get()
    if retries is None or not retries.is_open:
        return False
    earlier, retries._held = retries._held, finish
    if earlier is not None and earlier != finish:
        earlier()
    return True


def held() -> Callable[[], object] | None:
    retries = _current.get()
    return None if retries is None else retries._held


def _ignore(_: object) -> None:
    pass
