"""A task's failed attempts. LangGraph asks a policy only after a failure, so other tasks pay nothing."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords
from opentelemetry_prism.tracing import outcomes
from opentelemetry_prism.tracing.scopes import current_scope
from opentelemetry_prism.tracing.workflows import Node


class Task(Node):
    _failures = 0

    def note_failure(self, error: BaseException, max_attempts: int) -> None:
        """The failure of the last attempt is the span's own."""
        self._failures += 1
        if self._failures < max_attempts:
            _, error_type = outcomes.classify(error)
            self._add_event(c.RETRY_EVENT, {c.ATTEMPT: self._failures, c.ERROR_TYPE: error_type})


def ask_policy(wrapped: Callable[..., Any], _instance: None, args: Arguments, kwargs: Keywords) -> Any:
    """A task's policies are asked in turn, until one applies."""
    if applies := wrapped(*args, **kwargs):
        _note(*args, **kwargs)
    return applies


@guarded("Recording a node's retry")
def _note(retry_policy: Any, exc: BaseException) -> None:
    if isinstance(task := current_scope(), Task):
        task.note_failure(exc, retry_policy.max_attempts)
