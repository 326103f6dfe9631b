"""Importing the tracing API on first use, which may come when the process has no descriptor free."""

# ruff: noqa: PTH118, PTH120, PTH123, PTH208 - pathlib would slow the import of the package

import errno
import os
import sys
from contextlib import ExitStack, suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

_PACKAGE = __name__.rpartition(".")[0]
_KEPT_PACKAGES = ("tracing", "tracing.content", "tracing.events", "privacy", "trajectories")

# The path and the source of each module, by its name.
_kept: dict[str, tuple[str, bytes]] = {}


def prepare() -> None:
    """Reads the API's source into memory, which costs a small part of what running it would."""
    if _kept:
        return
    # A frozen app has no source files, and its archive is open already.
    with suppress(OSError):
        import_module("decimal")  # The one import of the API's that the SDK does not make.
        for package in _KEPT_PACKAGES:
            folder = os.path.join(os.path.dirname(__file__), *package.split("."))
            for file in os.listdir(folder):
                name = f"{_PACKAGE}.{package}.{file.removesuffix('.py')}".removesuffix(".__init__")
                if file.endswith(".py") and name not in sys.modules:
                    with open(path := os.path.join(folder, file), "rb", buffering=0) as source:
                        _kept[name] = (path, source.read())


def load(name: str) -> ModuleType:
    """`name` is relative to the package."""
    try:
        return import_module(f"{_PACKAGE}.{name}")
    except OSError as error:
        if not (lacks_descriptor(error) and _kept):
            raise
    # It stays, since taking it out could make another thread's import skip a finder.
    if _KeptSource not in sys.meta_path:
        sys.meta_path.insert(0, _KeptSource)
    return import_module(f"{_PACKAGE}.{name}")


def require_descriptors(count: int) -> None:
    """Raises OSError ahead of a library that would take a module for missing, and remember that."""
    with ExitStack() as opened:
        for _ in range(count):
            opened.enter_context(open(os.devnull, "rb", buffering=0))


def may_work_later(error: Exception) -> bool:
    """Also true if a signal handler or a finaliser asks for a module that its own thread is importing."""
    return lacks_descriptor(error) or "partially initialized module" in str(error)


def lacks_descriptor(error: Exception) -> bool:
    """An extension module that cannot be opened gives an ImportError, with the reason in its text."""
    return any(os.strerror(code) in str(error) for code in (errno.EMFILE, errno.ENFILE))


class _KeptSource(SourceFileLoader):
    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in _kept:
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, _kept[name][0], loader=cls(name, _kept[name][0]))

    def get_code(self, fullname: str) -> CodeType:
        return compile(_kept[fullname][1], self.path, "exec", dont_inherit=True)
