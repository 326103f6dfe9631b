"""The entry points through which `opentelemetry-instrument` finds us."""

import os
from contextlib import suppress
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from opentelemetry.instrumentation.distro import BaseDistro

from opentelemetry_prism import settings
from opentelemetry_prism.guard import Guard, guarded, notice
from opentelemetry_prism.sdk.compat import child_processes

_NAME = "prism"

_chosen = False


class PrismDistro(BaseDistro):
    def _configure(self, **kwargs: Any) -> None:
        global _chosen
        _chosen = True
        # The distro and the configurator are picked separately, each as the first one found.
        os.environ.setdefault("OTEL_PYTHON_CONFIGURATOR", _NAME)

    def load_instrumentor(self, entry_point: EntryPoint, **kwargs: Any) -> None:
        # The loaders of older releases do not know "*".
        if not settings.current().disabled and "*" not in settings.items(
            "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"
        ):
            if entry_point.name.startswith(f"{_NAME}_"):
                _remember_requirements(entry_point.dist)
            super().load_instrumentor(entry_point, **kwargs)


def _remember_requirements(ours: Any) -> None:
    """The loader asks for them twice for each of our integrations, and each time our metadata is parsed."""
    kind = type(ours)
    if isinstance(getattr(kind, "requires", None), property):
        with suppress(TypeError):  # The class of a frozen app's distribution may not allow this.
            ours.__class__ = type(kind.__name__, (kind,), {"requires": ours.requires})


class PrismConfigurator:
    def configure(self, auto_instrumentation_version: str | None = None, **kwargs: Any) -> None:
        if not _chosen and settings.text("OTEL_PYTHON_CONFIGURATOR") != _NAME:
            # Only one configurator is loaded. Another distro was chosen, so let its own run.
            for rival in rivals("opentelemetry_configurator"):
                rival.load()().configure(auto_instrumentation_version=auto_instrumentation_version, **kwargs)
                return
        with Guard("Configuration"):
            from opentelemetry_prism.sdk.configuration import set_up

            version = auto_instrumentation_version
            set_up(resource_attributes={"telemetry.auto.version": version} if version else None)


def rivals(group: str) -> list[EntryPoint]:
    return [entry_point for entry_point in entry_points(group=group) if entry_point.name != _NAME]


def warn_if_bypassed() -> None:
    """Runs under every distro, as the last step of start-up."""
    if _chosen:
        child_processes.restore_python_path()
    _check_distro()


@guarded("Checking the distro")
def _check_distro() -> None:
    exporters = set(settings.items("OTEL_TRACES_EXPORTER"))
    ours_ran = _chosen and settings.text("OTEL_PYTHON_CONFIGURATOR") == _NAME
    if settings.current().disabled or ours_ran or exporters == {_NAME}:
        return
    from opentelemetry_prism.sdk.configuration import is_set_up
    from opentelemetry_prism.sdk.conflicts import UNFILTERED

    if is_set_up():
        effect = "its defaults apply"
    elif _NAME in exporters:
        effect = "the other exporters in OTEL_TRACES_EXPORTER get spans unfiltered"
    else:
        effect = "spans are neither filtered nor journalled"
    notice(
        f"Another OpenTelemetry distro was chosen, so {effect}. Start with `otel-prism run -- COMMAND`, "
        "or set OTEL_PYTHON_DISTRO=prism and OTEL_PYTHON_CONFIGURATOR=prism.",
        key=None if is_set_up() else UNFILTERED,
    )
