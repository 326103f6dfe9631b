"""A run of Haystack's `Agent`, in a pipeline or by itself."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, around
from opentelemetry_prism.tracing.agents import Run


@contextlib.contextmanager
def _running(agent: object, args: Arguments, kwargs: Keywords) -> Iterator[Callable[[Any], object]]:
    with Run(type(agent).__name__):  # An agent has no name of its own.
        yield lambda _: None


FEATURES = (
    Feature(
        "agents' runs", around("haystack.components.agents.agent", "Agent.run", "Agent.run_async", _running)
    ),
)
