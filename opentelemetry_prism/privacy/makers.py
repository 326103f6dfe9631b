"""Who made a span or a log record, as far as its scope tells."""

import enum
import functools
import sys
from collections.abc import Iterable
from pathlib import Path

from opentelemetry_prism.privacy import dialects
from opentelemetry_prism.privacy.rules import marks_genai

MAX_LEARNED = 4096


class Maker(enum.Enum):
    PRISM = enum.auto()
    APP = enum.auto()
    GENAI_LIBRARY = enum.auto()
    # A web or database instrumentation. A GenAI key on one of its spans says nothing of the others.
    GENERAL_LIBRARY = enum.auto()
    # These two become GenAI libraries at their first marker.
    INSTALLED = enum.auto()
    UNKNOWN = enum.auto()


UNDECIDED = (Maker.INSTALLED, Maker.UNKNOWN)


class Makers:
    """Remembers the scopes that have shown a GenAI marker."""

    def __init__(self) -> None:
        self._learned: set[str] = set()
        self.suspects_all = False

    def of(self, scope: str) -> Maker:
        maker = _by_name(scope)
        if maker in UNDECIDED and (scope in self._learned or self.suspects_all):
            return Maker.GENAI_LIBRARY
        return maker

    def learn(self, scope: str, names: Iterable[str]) -> Maker:
        """`names` are the keys and event names of one of the scope's spans."""
        maker = self.of(scope)
        if maker in UNDECIDED and any(map(_hints if maker is Maker.INSTALLED else marks_genai, names)):
            self._learned.add(scope)
            # Forgetting a scope would let its content out, so a full table stands for every scope.
            self.suspects_all = len(self._learned) >= MAX_LEARNED
            return Maker.GENAI_LIBRARY
        return maker


@functools.lru_cache(1024)
def of_logger(name: str) -> Maker:
    maker = _by_name(name)
    # A logger of the app's can have a library's name, such as `agents`.
    if maker is not Maker.APP and dialects.LOGGERS.fullmatch(name):
        return Maker.GENAI_LIBRARY
    return maker


@functools.lru_cache(4096)
def _hints(name: str) -> bool:
    return marks_genai(name) or bool(dialects.HINTS.fullmatch(name.lower()))


@functools.lru_cache(1024)
def _by_name(scope: str) -> Maker:
    if dialects.OWN_SCOPES.fullmatch(scope):
        return Maker.PRISM
    if dialects.SCOPES.fullmatch(scope):
        return Maker.GENAI_LIBRARY
    if dialects.GENERAL_SCOPES.fullmatch(scope):
        return Maker.GENERAL_LIBRARY
    package = scope.partition(".")[0]
    maker = Maker.APP if package in ("__main__", "__mp_main__", "app") else _by_location(package)
    return Maker.GENAI_LIBRARY if scope == dialects.VERCEL_SCOPE and maker is not Maker.APP else maker


def _by_location(package: str) -> Maker:
    """Wherever an installer puts a package, it puts a `.dist-info` or `.egg-info` beside it."""
    if package in sys.stdlib_module_names:
        return Maker.UNKNOWN
    # Not `getattr`, which would make a lazy module load.
    try:
        fields = object.__getattribute__(sys.modules[package], "__dict__")
        home = Path(next(iter(fields.get("__path__", ())), None) or fields["__file__"]).parent
        installed = any(entry.suffix in (".dist-info", ".egg-info") for entry in home.iterdir())
    except (KeyError, AttributeError, TypeError, OSError):
        return Maker.UNKNOWN
    return Maker.INSTALLED if installed else Maker.APP
