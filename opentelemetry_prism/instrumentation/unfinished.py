"""Scopes whose end waits on an object that the app may drop, or keep for ever."""

import weakref

from opentelemetry_prism.tracing.exits import cancel_at_exit
from opentelemetry_prism.tracing.scopes import Scope

__all__ = ["cancel_at_exit", "cancel_when_dropped"]


def cancel_when_dropped(scope: Scope, holder: object) -> None:
    """When `holder` is collected, or else at exit."""
    weakref.finalize(holder, scope.cancel).atexit = False
    cancel_at_exit(scope)
