"""The instrumentor that every integration derives from."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from types import ModuleType
from typing import Any, ClassVar

import wrapt
from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from opentelemetry_prism import settings
from opentelemetry_prism.guard import guarded, notice
from opentelemetry_prism.instrumentation.features import Undo, resolve, undo_all
from opentelemetry_prism.libraries import Library


@dataclass(slots=True)
class Patched:
    """What one `instrument()` has done so far. `missing` and `recorded` hold each feature's `records`."""

    recorded: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    undo: list[Undo] = field(default_factory=list)


class LibraryInstrumentor(BaseInstrumentor):
    """Patches a library when the app imports it, feature by feature, whatever its version.

    A subclass's `hooks` map a module of the library to the module of ours whose `FEATURES` go in once that
    one is imported. Neither is imported before then.
    """

    library: ClassVar[Library]
    hooks: ClassVar[Mapping[str, str]]
    requirement: ClassVar[str]
    # For a module whose name an app's own package may have: a name that only the library's has.
    known_by: ClassVar[Mapping[str, str]] = {}

    # None while nothing may be patched. BaseInstrumentor is a singleton whose __init__ runs repeatedly.
    _patched: Patched | None = None

    def __init_subclass__(cls) -> None:
        if "library" in vars(cls):
            cls.requirement = f"{cls.library.name} >= {cls.library.floor}"

    def instrumentation_dependencies(self) -> Collection[str]:
        return (self.requirement,)

    def instrument(self, **kwargs: Any) -> None:
        if not self.is_instrumented_by_opentelemetry and not settings.is_disabled():
            # The patches' targets are the test, not the version.
            super().instrument(**kwargs | {"skip_dep_check": True})

    def uninstrument(self, **kwargs: Any) -> None:
        if self.is_instrumented_by_opentelemetry:
            super().uninstrument(**kwargs)

    def _instrument(self, **kwargs: Any) -> None:
        patched = self._patched = Patched()
        for trigger, hooks in self.hooks.items():
            wrapt.register_post_import_hook(functools.partial(self._patch, hooks, patched), trigger)

    def _uninstrument(self, **kwargs: Any) -> None:
        patched, self._patched = self._patched, None
        if patched is not None:
            undo_all(patched.undo)

    @guarded("Instrumenting a library")
    def _patch(self, hooks: str, patched: Patched, module: ModuleType) -> None:
        # An import hook cannot be withdrawn, so one from before an uninstrument() must do nothing.
        if patched is not self._patched:
            return
        if not hasattr(module, self.known_by.get(module.__name__, "__name__")):
            return
        missing = []
        try:
            features = resolve(hooks).FEATURES
        except (ImportError, AttributeError):
            features, missing = (), ["its calls"]
        for feature in features:
            if feature.applies():
                done = feature.apply()
                patched.undo += done or ()
                if feature.records:
                    (missing if done is None else patched.recorded).append(feature.records)
        if missing:
            patched.missing += missing
            self._warn(missing, patched)

    def _warn(self, missing: list[str], patched: Patched) -> None:
        name, floor, newest = self.library.name, self.library.floor, self.library.newest
        try:
            name += f" {version(name)}"
        except PackageNotFoundError:
            # A frozen app has no metadata. If nothing fits either, this is a module of the app's own.
            if not patched.recorded:
                return
        notice(
            f"{name} lacks a part that tracing relies on, so this will not be recorded: "
            f"{'; '.join(missing)}. Releases {floor} to {newest} are tested. See `otel-prism doctor`."
        )
