"""One call of a tool."""

from typing import Any, overload

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.tracing import content, metrics, values
from opentelemetry_prism.tracing.decorators import F
from opentelemetry_prism.tracing.scopes import Attributes, Disabled, Scope, span_name

_STATUS: dict[str | None, str] = {c.SUCCEEDED: c.FINISHED, c.FAILED: c.ERROR}


class ToolCall(Scope):
    name: str | None = None
    call_id: str | None = None
    # True on the server's side of a call, which is its caller's to count.
    is_served = False

    def __init__(
        self,
        name: str | None = None,
        call_id: str | None = None,
        *,
        tool_type: str = "function",
        attributes: Attributes | None = None,
    ) -> None:
        super().__init__(attributes)
        self._arguments = (name, call_id, tool_type)

    def set_arguments(self, value: object) -> None:
        self._publish(content.Kind.ARGUMENTS, value)

    def set_description(self, value: object) -> None:
        self._publish(content.Kind.DESCRIPTION, value)

    def set_result(self, value: object) -> None:
        self._publish(content.Kind.RESULT, value)

    def block(self) -> None:
        """The call will end as refused, which is no error."""
        self._decide(c.BLOCKED)

    def suspend(self) -> None:
        """The call will end as waiting for approval, which is no error."""
        self._decide(c.SUSPENDED)

    def _for_call(self, function_name: str | None) -> "ToolCall":
        name, call_id, tool_type = self._arguments
        name = function_name if name is None else name
        return ToolCall(name, call_id, tool_type=tool_type, attributes=self._given)

    def _take_arguments(self, arguments: dict[str, object]) -> None:
        self.set_arguments(arguments)

    def _take_result(self, result: object) -> None:
        self.set_result(result)

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        self.name, self.call_id, self._type = map(values.text, self._arguments)
        self._agent = self.run.name if self.run else None
        return span_name(c.EXECUTE_TOOL, self.name), {
            c.OPERATION: c.EXECUTE_TOOL,
            c.TOOL_NAME: self.name,
            c.TOOL_TYPE: self._type,
            c.TOOL_CALL_ID: self.call_id,
            c.AGENT_NAME: self._agent,
        }

    def _conclude(self, ended_at: int) -> None:
        self._buffered[c.TOOL_STATUS] = _STATUS.get(self.status, self.status)

    def _measure(self, recorder: metrics.Recorder, seconds: float, source: metrics.Source) -> None:
        labels = (self.name, self._type, self._agent, self.error_type)
        recorder.record(metrics.TOOL_DURATION, seconds, labels, source)


class _DisabledToolCall(Disabled, ToolCall):
    pass


_DISABLED = _DisabledToolCall()


@overload
def tool(
    name: str | None = None, call_id: str | None = None, attributes: Attributes | None = None
) -> ToolCall: ...
@overload
def tool(name: F) -> F: ...
def tool(name: Any = None, call_id: str | None = None, attributes: Attributes | None = None) -> Any:
    """Traces one call of a tool, as a `with` block or a decorator. `call_id` is the id the model gave."""
    if isinstance(name, classmethod) or callable(name):
        return tool(None, call_id, attributes)(name)
    return _DISABLED if settings.current().disabled else ToolCall(name, call_id, attributes=attributes)
