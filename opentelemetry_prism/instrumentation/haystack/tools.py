"""A call of a Haystack `Tool`."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, around
from opentelemetry_prism.tracing.tools import ToolCall

_MODULE = "haystack.tools.tool"


def _invoke(tool: Any, args: Arguments, kwargs: Keywords) -> Step:
    return _calling(ToolCall(tool.name), tool.description, kwargs)


def _invoke_async(tool: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    # Without one, it calls `invoke` in a thread.
    return None if tool.async_function is None else _invoke(tool, args, kwargs)


@contextlib.contextmanager
def _calling(call: ToolCall, description: object, arguments: object) -> Iterator[Callable[[Any], object]]:
    with call:
        call.set_description(description)
        call.set_arguments(arguments)
        yield call.set_result


_METHODS = (_MODULE, "Tool.invoke", "Tool.invoke_async")

FEATURES = (
    Feature("tool calls", around(*_METHODS, _invoke)[:1]),
    Feature("async tool calls", around(*_METHODS, _invoke_async)[1:], only_if=f"{_MODULE}:Tool.invoke_async"),
)
