"""The SDK's metrics about itself, which take locks as each span starts and ends.

1.40 and 1.41 always record them. Later releases do so only when asked, and so do the parts that we build.
"""

import inspect
from collections.abc import Callable
from typing import Any

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.version import __version__

from opentelemetry_prism import settings


def are_asked_for() -> bool:
    return (settings.text("OTEL_PYTHON_SDK_INTERNAL_METRICS_ENABLED") or "").lower() == "true"


def off_unless_asked(part: Callable[..., object]) -> dict[str, Any]:
    """The arguments to make `part` with."""
    if not __version__.startswith(("1.40.", "1.41.")):
        return {}
    if are_asked_for() or "meter_provider" not in inspect.signature(part).parameters:
        return {}
    return {"meter_provider": NoOpMeterProvider()}
