"""The one channel for prompts, replies, arguments and results. It bypasses span attributes.

Test `enabled()` before reading any content. Consumers are called in the app's thread with the app's own
objects, unmasked: they copy what they keep, change nothing, and never advance an iterator.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING

from opentelemetry_prism import late_imports, settings
from opentelemetry_prism.guard import Guard, report

if TYPE_CHECKING:
    from opentelemetry_prism.tracing.scopes import Scope


class Kind(Enum):
    START = auto()
    END = auto()
    INPUT = auto()
    OUTPUT = auto()
    ARGUMENTS = auto()
    RESULT = auto()
    MESSAGES = auto()
    SYSTEM = auto()
    TOOLS = auto()
    STOP = auto()
    DESCRIPTION = auto()
    REPLY = auto()
    ERROR = auto()


Consumer = Callable[["Scope", Kind, object], object]

_GUARD = Guard("A content consumer")
_consumers: list[Consumer] = []
# Those that the variables turn on, and the settings that said so.
_configured: list[Consumer] = []
_config: settings.Settings | None = None
_offered: dict[str, Callable[[settings.Settings], object]] = {}


def offer(module: str, is_asked_for: Callable[[settings.Settings], object]) -> None:
    """The module's `consume` listens while the settings ask for it, and is not imported before."""
    _offered[module] = is_asked_for


def enabled() -> bool:
    if settings.current() is not _config:
        _follow(settings.current())
    return bool(_consumers)


def subscribe(consumer: Consumer) -> None:
    if consumer not in _consumers:
        _consumers.append(consumer)


def unsubscribe(consumer: Consumer) -> None:
    if consumer in _consumers:
        _consumers.remove(consumer)


@contextmanager
def muted() -> Iterator[None]:
    """For scopes that replay old work. It holds in every thread."""
    enabled()
    before, _consumers[:] = _consumers[:], []
    try:
        yield
    finally:
        _consumers[:] = before


def publish(scope: "Scope", kind: Kind, value: object = None) -> None:
    """START has the parent scope, and END the time: then the status is final and the span still open.

    ERROR comes just before END, with an exception or an error type.
    """
    if enabled():
        for consumer in tuple(_consumers):
            with _GUARD:
                consumer(scope, kind, value)


def _follow(config: settings.Settings) -> None:
    """`_config` is set last, so that no thread starts a run while the consumers are still loading."""
    global _config, _configured
    wanted: list[Consumer] = []
    settled = True
    for module, is_asked_for in _offered.items():
        if is_asked_for(config) and not config.disabled:
            try:
                wanted.append(late_imports.load(module).consume)
            except Exception as error:  # noqa: BLE001
                report("A content consumer", error)
                settled = settled and not late_imports.lacks_descriptor(error)
    _consumers[:] = dict.fromkeys([*wanted, *(each for each in _consumers if each not in _configured)])
    _config, _configured = config if settled else None, wanted
