"""Who is measured, each in an environment of its own."""

import argparse
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field, replace
from importlib.metadata import distributions
from pathlib import Path

from benchmarks import earlier
from benchmarks.journals import ROOT, environment
from benchmarks.peers import crew
from opentelemetry_prism import libraries

_ENVIRONMENTS = Path.home() / ".cache" / "opentelemetry-prism-benchmarks"
LIBRARIES = ("openai", "langchain", "agents", "bedrock", "crewai")
_FRAMEWORKS = ("openai>=3.76", "openai-agents", "langchain", "langchain-openai")
_ROWS = (libraries.LIBRARIES | libraries.FRAMEWORKS).values()
# These have environments apart, since CrewAI holds `openai` back. OpenInference is the one peer there.
_APART = {
    "bedrock": ("boto3",),
    "crewai": ("crewai", "httpx2"),
    # Every library of the version table, but for the one that needs PyTorch.
    "all": tuple(f"{row.name}>={row.floor}" for row in _ROWS if row.name != "sentence-transformers"),
}
_OPENINFERENCE_APART = {"bedrock": ("bedrock",), "crewai": ("crewai", "openai")}
_FUTURE_SDK = "1.99.0"
# An old SDK would get these releases. They import a package that they do not require, and trace nothing.
_BROKEN = {"opentelemetry-instrumentation-openai-agents": "!=0.47.3,!=0.47.4,!=0.47.5,!=0.48.*"}
_STOCK = ("opentelemetry-distro", "opentelemetry-exporter-otlp-proto-http")
# Content off, and nothing sent to a library's makers.
_SWITCHES = {
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "NO_CONTENT",
    "TRACELOOP_TRACE_CONTENT": "false",
    "TRACELOOP_TELEMETRY": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
    **crew.SWITCHES,
    **{
        f"OPENINFERENCE_HIDE_{part}": "true"
        for part in ("INPUTS", "OUTPUTS", "LLM_INVOCATION_PARAMETERS", "LLM_TOOLS")
    },
}


class UnfitError(Exception):
    """A contender cannot be installed, or does not trace the work."""


@dataclass(frozen=True)
class Contender:
    """`modules` has, for each library that it traces, how its instrumentors' entry points begin.

    A peer gets only the instrumentors that a workload needs. Ours are all on, as a user has them.
    """

    name: str
    packages: tuple[str, ...]
    modules: dict[str, str] = field(default_factory=dict)
    folder: str = ""
    commit: str = ""
    frameworks: tuple[str, ...] = _FRAMEWORKS
    # The release of the SDK, such as 1.34. With none, the newest that the packages allow.
    sdk: str = ""
    future_sdk: bool = False

    @property
    def bin(self) -> Path:
        group = (f"sdk-{self.sdk}" if self.sdk else "", "future-sdk" if self.future_sdk else "")
        return _ENVIRONMENTS.joinpath(*group, self.folder or self.name, "bin")

    @property
    def _site(self) -> Path:
        return next(self.bin.parent.glob("lib/*/site-packages"))

    def versions(self) -> dict[str, str]:
        """Of the SDK, the traced libraries and the tracer's own packages, once they are installed."""
        own = (package for package in self.packages if package not in _STOCK)
        names = [re.split("[<>=!]", each)[0] for each in ("opentelemetry-sdk", *self.frameworks, *own)]
        installed = {each.name: each.version for each in distributions(path=[str(self._site)])}
        return {name: installed[name] for name in names if name in installed}

    def with_library(self, library: str) -> "Contender":
        """This contender, in the environment that has the library."""
        if library not in _APART:
            return self
        return replace(self, folder=f"{self.folder or self.name}-{library}", frameworks=_APART[library])

    def install(self) -> None:
        """An environment is kept from run to run. Delete it to get newer versions."""
        if not (done := self.bin.parent / "installed").exists():
            if not (uv := shutil.which("uv")):
                raise SystemExit("This benchmark builds its environments with uv: pip install uv")
            subprocess.run([uv, "venv", "--quiet", "--clear", self.bin.parent], check=True)
            install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", self.bin.parent]
            pin = [f"opentelemetry-sdk=={self.sdk}.*"] if self.sdk else []
            wanted = [*self.frameworks, *self.packages, *pin]
            result = subprocess.run([*install, *wanted], capture_output=True, text=True)
            if pin and "No solution found" in result.stderr:
                raise UnfitError(f"no release of it installs with SDK {self.sdk}")
            if result.returncode:
                raise SystemExit(result.stderr)
            if self.future_sdk:
                self._renumber_sdk()
            done.touch()

    def _renumber_sdk(self) -> None:
        """In the modules and the metadata of the SDK and its API."""
        now = self.versions()["opentelemetry-sdk"]
        modules = ("opentelemetry/version/__init__.py", "opentelemetry/sdk/version/__init__.py")
        records = (f"opentelemetry_{part}-{now}.dist-info/METADATA" for part in ("api", "sdk"))
        for path in (self._site / name for name in (*modules, *records)):
            text = path.read_text(encoding="utf-8")
            path.unlink()  # It may be a link to uv's cache.
            path.write_text(text.replace(now, _FUTURE_SDK), encoding="utf-8")

    def variables(self, journal: Path, url: str) -> dict[str, str]:
        own = {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}", "LANGSMITH_ENDPOINT": url}
        if self.commit:
            own |= earlier.variables(self.commit)
            own["OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"] = ",".join(earlier.later_instrumentors(self.commit))
        return environment(journal, url, **_SWITCHES, **own)


def add_sdk_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sdk", default="", metavar="1.N", help="Measure on that release of the SDK.")
    parser.add_argument(
        "--future-sdk", action="store_true", help=f"Give Prism an SDK that calls itself {_FUTURE_SDK}."
    )


def _family(name: str, package: str, module: str) -> Contender:
    suffixes = {"openai": "openai", "langchain": "langchain", "agents": "openai_agents"}
    packages = (f"{package}-{suffix.replace('_', '-')}" for suffix in suffixes.values())
    modules = {key: f"{module}.{end}:" for key, end in suffixes.items()}
    if name == "official":  # Its openai-agents package leaves model calls to its openai package.
        modules["agents"] += f",{modules['openai']}"
    return Contender(name, (*_STOCK, *(each + _BROKEN.get(each, "") for each in packages)), modules)


def _openinference(library: str, parts: tuple[str, ...]) -> Contender:
    """Its CrewAI package leaves model calls to its openai package."""
    packages = (f"openinference-instrumentation-{part}" for part in parts)
    modules = ",".join(f"openinference.instrumentation.{part}:" for part in parts)
    return Contender("OpenInference", (*_STOCK, *packages), {library: modules})


_NOTHING = dict.fromkeys(LIBRARIES, "")
BASELINE = Contender("baseline", _STOCK, _NOTHING)
NOISE = Contender("baseline again", _STOCK, _NOTHING, folder="baseline")
FLOOR = Contender("SDK floor", _STOCK, dict.fromkeys(LIBRARIES, "floor"), folder="baseline")
OURS = Contender("prism", ("--editable", str(ROOT)), dict.fromkeys(LIBRARIES, "opentelemetry_prism"))
OFFICIAL = _family("official", "opentelemetry-instrumentation-genai", "opentelemetry.instrumentation.genai")
PEERS = (
    OFFICIAL,
    _family("OpenInference", "openinference-instrumentation", "openinference.instrumentation"),
    _family("OpenLLMetry", "opentelemetry-instrumentation", "opentelemetry.instrumentation"),
    # It traces LangGraph only through LangSmith's client.
    Contender("Logfire", ("logfire",), {"openai": "logfire", "agents": "logfire"}),
)
PEERS_APART = tuple(_openinference(library, parts) for library, parts in _OPENINFERENCE_APART.items())
