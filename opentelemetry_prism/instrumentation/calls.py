"""One call into a framework, with a scope current for its length."""

from collections.abc import Callable
from functools import partial
from types import TracebackType
from typing import Any, Generic, TypeVar

from opentelemetry_prism.guard import report
from opentelemetry_prism.tracing.scopes import Scope

S = TypeVar("S", bound=Scope)


class Call(Generic[S]):
    """A subclass's `begin`, `observe` and `finish` are guarded."""

    def __init__(self, scope: S) -> None:
        self.scope = scope

    def begin(self) -> None:
        """The scope has started."""

    def observe(self, result: Any) -> None:
        """The call has returned."""

    def finish(self, error: BaseException | None) -> None:
        """The scope is about to end."""

    def __enter__(self) -> Callable[[Any], object]:
        self.scope.__enter__()
        _read(self.begin)
        return partial(_read, self.observe)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        _read(self.finish, error)
        self.scope.__exit__(kind, error, trace)


def _read(reader: Callable[..., None], *facts: object) -> None:
    try:
        reader(*facts)
    except Exception as error:  # noqa: BLE001
        report("Reading a framework's call", error)
