"""Patches that work only together, and their alternatives for other releases of a library."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any, Protocol

Undo = Callable[[], None]


class Hook(Protocol):
    def apply(self) -> Undo:
        """Raises ImportError or AttributeError, and changes nothing, if its target is gone."""


class Feature:
    """One thing that an integration records. It goes in or stays out by itself.

    Each of `ways` is a set of patches that gives the feature, and the first whose targets all exist is used.
    `records` completes "... will not be recorded" for the warning if none does. With None the patches are
    optional, and nothing is said. `only_if` names, as "module:attribute", the part of the library that the
    feature is about: a release without it has nothing to record.
    """

    def __init__(self, records: str | None, *ways: Sequence[Hook], only_if: str | None = None) -> None:
        self.records, self.ways, self._only_if = records, ways, only_if

    def applies(self) -> bool:
        return self._only_if is None or exists(self._only_if)

    def apply(self) -> list[Undo] | None:
        """What undoes it, or None if no way fits this release."""
        for way in self.ways:
            done: list[Undo] = []
            try:
                for hook in way:
                    done.append(hook.apply())
            except (ImportError, AttributeError):
                undo_all(done)
            else:
                return done
        return None


def resolve(target: str) -> Any:
    """A "module" or a "module:attribute". Raises ImportError or AttributeError if it is not there.

    On Python 3.10 `pkgutil` and `importlib` lock even a loaded module, and fail if a finaliser imports then.
    """
    module, _, path = target.partition(":")
    __import__(module)
    return functools.reduce(getattr, filter(None, path.split(".")), sys.modules[module])


def exists(target: str) -> bool:
    """Whether the installed release has this "module:attribute"."""
    try:
        resolve(target)
    except (ImportError, AttributeError):
        return False
    return True


def undo_all(done: Sequence[Undo]) -> None:
    for undo in reversed(done):
        undo()
