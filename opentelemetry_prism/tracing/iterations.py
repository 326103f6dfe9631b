"""The passes of a node that loops. Each is an event on the node, and has no span."""

import time
from types import TracebackType
from typing import TYPE_CHECKING

from opentelemetry_prism import conventions as c
from opentelemetry_prism.backports import Self
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import outcomes, values

if TYPE_CHECKING:
    from opentelemetry_prism.tracing.workflows import Node

STATUS: dict[str | None, str] = {c.SUCCEEDED: c.FINISHED}


class Iteration:
    """Use it once: as a `with` block, or through `start` and `end`. Times are Unix nanoseconds."""

    def __init__(self, node: "Node", index: int | None) -> None:
        self._node = node
        self._index = index
        self._started_at: int | None = None
        self._steps = {"start": True, "end": True}

    def start(self, start_time: int | None = None) -> Self:
        if self._steps.pop("start", False) and self._node.is_open:
            self._started_at = values.count(start_time) or time.time_ns()
            self._node.hold(self)
        return self

    @guarded("Ending an iteration")
    def end(self, error: BaseException | str | None = None, end_time: int | None = None) -> None:
        """Only the first call counts. Without a start, the event has no duration."""
        if self._node.is_open:
            self.close(*outcomes.classify(error), end_time)

    @guarded("Ending an iteration")
    def cancel(self, end_time: int | None = None) -> None:
        if self._node.is_open:
            self.close(c.CANCELLED, None, end_time)

    def close(self, status: str | None, error_type: str | None, end_time: int | None) -> None:
        if not self._steps.pop("end", False):
            return
        self._steps.clear()
        if status == c.FAILED and self._node.status == c.SUSPENDED:
            status, error_type = c.SUSPENDED, None  # The exception carries out the suspension.
        started_at = self._started_at
        ended_at = max(values.count(end_time) or time.time_ns(), started_at or 0)
        attributes = {
            c.ITERATION_INDEX: values.count(self._index),
            c.ITERATION_STATUS: STATUS.get(status, status),
            c.ITERATION_DURATION: None if started_at is None else (ended_at - started_at) / 1e9,
            c.ERROR_TYPE: error_type,
        }
        self._node.note(self, attributes, ended_at)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.end(error)

    async def __aenter__(self) -> Self:
        return self.start()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.end(error)
