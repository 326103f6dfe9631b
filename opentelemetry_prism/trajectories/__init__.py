"""What agents really did, as one JSON line for each run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from opentelemetry_prism.trajectories.pruning import prune
from opentelemetry_prism.trajectories.reader import filter_runs, read, summarize
from opentelemetry_prism.trajectories.sink import append

if TYPE_CHECKING:
    from opentelemetry_prism.agent_clis.parsing import parse

__all__ = ["append", "filter_runs", "parse", "prune", "read", "summarize"]


def __getattr__(name: str) -> Any:
    """`parse` is a public name of this package, and is written in the layer above it."""
    if name != "parse":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("opentelemetry_prism.agent_clis.parsing").parse
