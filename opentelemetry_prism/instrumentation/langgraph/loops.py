"""One pass of a node. When it ends, it is not known whether the node will run again."""

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.langgraph.retries import Task


class Pass(Task):
    def __init__(self, name: str, index: int) -> None:
        super().__init__(name, None, {c.ITERATION_INDEX: index})

    def _conclude(self, ended_at: int) -> None:
        super()._conclude(ended_at)
        self._buffered[c.ITERATION_STATUS] = self._buffered[c.NODE_STATUS]
        self._buffered[c.ITERATION_DURATION] = (ended_at - self._started_at) / 1e9
