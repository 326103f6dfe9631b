"""The SDK can cap a view's series from 1.46."""

import inspect
from typing import Any

from opentelemetry.sdk.metrics.view import View

_ARGUMENT = "aggregation_cardinality_limit"

AVAILABLE = _ARGUMENT in inspect.signature(View).parameters


def view_arguments(series: int) -> dict[str, Any]:
    return {_ARGUMENT: series} if AVAILABLE else {}
