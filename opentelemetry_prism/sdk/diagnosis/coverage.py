"""For each installed model client and agent framework: traced, partly traced or not traced."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from opentelemetry_prism import settings
from opentelemetry_prism.libraries import FRAMEWORKS, LIBRARIES, UNTRACED, Framework, Library
from opentelemetry_prism.sdk.diagnosis.findings import Finding, Level

_Installed = Mapping[str, Distribution]
_Verdict = tuple[str, Level]

_PROBE = "opentelemetry_prism.instrumentation.probe"
_PROBE_SECONDS = 90


def libraries() -> list[Finding]:
    # Of two copies of a package, Python imports the first.
    found = reversed(list(distributions()))
    installed: _Installed = {canonicalize_name(each.metadata["Name"] or ""): each for each in found}

    def check(name: str) -> Finding:
        return Finding("libraries", f"{name} {installed[name].version}", *_verdict(name, installed))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(check, filter(installed.__contains__, [*LIBRARIES, *FRAMEWORKS, *UNTRACED])))


def _verdict(name: str, installed: _Installed) -> _Verdict:
    library = LIBRARIES.get(name)
    if library and _is_enabled(library.entry_point):
        return _try_patches(library, installed)
    if other := next(_other_instrumentors(name, installed), None):
        return f"traced by {other}", Level.OK
    if library:
        return f"not traced: {library.entry_point} is disabled", Level.NOTE
    if name in FRAMEWORKS:
        return _without_instrumentor(FRAMEWORKS[name], installed)
    return (
        "not traced, unless a traced framework calls it. Install an OpenTelemetry instrumentation for it, "
        "or mark its work with prism.agent and prism.model_call",
        Level.PROBLEM,
    )


def _without_instrumentor(framework: Framework, installed: _Installed) -> _Verdict:
    package = framework.instrumentor
    if framework.switch and (settings.text(framework.switch) or "").lower() not in ("true", "1"):
        return f"its agents are traced only with {framework.switch}=true", Level.NOTE
    if package is None:
        return "traced by its own spans, if they are switched on", Level.OK
    if package not in installed:
        return f"not traced, but for its model calls. Run `pip install {package}`", Level.PROBLEM
    plugins = installed[package].entry_points.select(group="opentelemetry_instrumentor")
    if plugins and not any(_is_enabled(plugin.name) for plugin in plugins):
        return f"not traced: {package} is disabled", Level.NOTE
    needs = " or ".join(
        f"{each.name}{each.specifier}" for each in _instrumented(installed[package], framework.name)
    )
    cause = f"needs {needs}" if plugins and needs else "cannot be loaded by opentelemetry-instrument"
    return f"not traced: {package} {installed[package].version} {cause}", Level.PROBLEM


def _is_enabled(entry_point: str) -> bool:
    return {entry_point, "*"}.isdisjoint(settings.items("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"))


def _try_patches(library: Library, installed: _Installed) -> _Verdict:
    # In an empty folder, so that no module of the user's is taken for the library.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        report = Path(folder, "report.json")
        command = [sys.executable, "-m", _PROBE, library.entry_point, str(report)]
        try:
            subprocess.run(
                command, cwd=folder, input=b"", capture_output=True, timeout=_PROBE_SECONDS, check=True
            )
        except subprocess.TimeoutExpired:
            return f"not checked: its import takes over {_PROBE_SECONDS} s", Level.NOTE
        except subprocess.CalledProcessError as error:
            return f"not traced: its import ends the process with status {error.returncode}", Level.PROBLEM
        result = json.loads(report.read_bytes())
    if result["recorded"] and not result["missing"]:
        return "traced", Level.OK
    advice = _advice(library, installed)
    if result["recorded"]:
        missing = "; ".join(dict.fromkeys(result["missing"]))
        return f"partly traced, without {missing}. {advice}", Level.PROBLEM
    if result["errors"] and not result["missing"]:
        return f"not traced: its import fails ({result['errors'][0][:200]})", Level.PROBLEM
    return f"not traced. {advice}", Level.PROBLEM


def _advice(library: Library, installed: _Installed) -> str:
    tested = f"Releases {library.floor} to {library.newest} are tested"
    try:
        version = Version(installed[library.name].version)
    except InvalidVersion:
        return tested
    if version >= Version(library.floor):
        return tested
    for holder in installed.values():
        # One under an extra counts too, if it is met now: nothing records which extras were asked for.
        for wanted in _requirements(holder, library.name):
            if wanted.specifier.contains(version, prereleases=True) and library.floor not in wanted.specifier:
                return f"{tested}, which {holder.name} rules out ({wanted.name}{wanted.specifier})"
    return f"{tested}: upgrade it to {library.floor}"


def _other_instrumentors(name: str, installed: _Installed) -> Iterator[str]:
    for package in installed.values():
        plugins = package.entry_points.select(group="opentelemetry_instrumentor")
        if any(_is_enabled(plugin.name) for plugin in plugins):
            for wanted in _instrumented(package, name):
                if wanted.specifier.contains(installed[name].version, prereleases=True):
                    yield package.name


def _instrumented(package: Distribution, name: str) -> Iterator[Requirement]:
    """By convention, an instrumentation names its library in the extra `instruments`."""
    return (wanted for wanted in _requirements(package, name) if "instruments" in str(wanted.marker))


def _requirements(package: Distribution, name: str) -> Iterator[Requirement]:
    for line in package.requires or ():
        with suppress(InvalidRequirement):
            if canonicalize_name((wanted := Requirement(line)).name) == name:
                yield wanted
