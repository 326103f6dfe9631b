"""The `workflow_name` of a run: that of the library's trace around it, or else its own `RunConfig`'s."""

import sys
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords
from opentelemetry_prism.tracing import values

_GUARD = Guard("Reading an openai-agents workflow's name")
# The library's default, and what a trace calls itself while tracing is disabled.
_NO_NAMES = (None, "Agent workflow", "no-op")
_given: WeakKeyDictionary[object, object] = WeakKeyDictionary()


def trace_made(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    trace = wrapped(*args, **kwargs)
    if (name := argument(args, kwargs, 0, "name")) not in _NO_NAMES:
        with _GUARD:
            _given[trace] = name
    return trace


@guarded("Reading an openai-agents workflow's name")
def of_run(config: Any) -> str | None:
    trace = sys.modules["agents"].get_current_trace()  # Not imported: an app's own `agents` may lack it.
    for given in (trace and _given.get(trace, trace.name), getattr(config, "workflow_name", None)):
        if (name := values.text(given)) not in _NO_NAMES:
            return name
    return None
