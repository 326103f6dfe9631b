"""The variables that the SDK reads itself: it raises on bad values, and we ignore some others."""

import os
from collections.abc import Callable

from opentelemetry_prism import settings
from opentelemetry_prism.guard import notice

_Rule = tuple[str, Callable[[str], bool]]

_COUNT: _Rule = ("a whole number of at least 0", lambda value: int(value) >= 0)
_POSITIVE: _Rule = ("a whole number of at least 1", lambda value: int(value) > 0)
_RATIO: _Rule = ("a number from 0 to 1", lambda value: 0 <= float(value) <= 1)
_EXEMPLAR_FILTERS = ("trace_based", "always_on", "always_off")
_LOGGING_HANDLER = "OTEL_PYTHON_LOGGING_AUTO_INSTRUMENTATION_ENABLED"

_RULES: dict[str, _Rule] = {
    **{
        f"OTEL_{owner}ATTRIBUTE_{limit}_LIMIT": _COUNT
        for owner in ("", "SPAN_", "LOGRECORD_")
        for limit in ("COUNT", "VALUE_LENGTH")
    },
    **{
        f"OTEL_{counted}_COUNT_LIMIT": _COUNT
        for counted in ("SPAN_EVENT", "SPAN_LINK", "EVENT_ATTRIBUTE", "LINK_ATTRIBUTE")
    },
    **{
        f"OTEL_{processor}_{option}": _POSITIVE
        for processor in ("BSP", "BLRP")
        for option in ("SCHEDULE_DELAY", "MAX_QUEUE_SIZE", "MAX_EXPORT_BATCH_SIZE", "EXPORT_TIMEOUT")
    },
    "OTEL_METRIC_EXPORT_INTERVAL": ("a number above 0", lambda value: float(value) > 0),
    "OTEL_METRIC_EXPORT_TIMEOUT": ("a number above 0", lambda value: float(value) > 0),
    "OTEL_METRICS_EXEMPLAR_FILTER": (
        f"one of {', '.join(_EXEMPLAR_FILTERS)}",
        _EXEMPLAR_FILTERS.__contains__,
    ),
}


def unset_bad_values() -> None:
    """Unset, since the SDK reads some of them again later, inside the app's own calls."""
    by_ratio = (settings.text("OTEL_TRACES_SAMPLER") or "").lower().endswith("traceidratio")
    for name, (kind, accepts) in (_RULES | ({"OTEL_TRACES_SAMPLER_ARG": _RATIO} if by_ratio else {})).items():
        value = settings.text(name)
        if value is not None and not _passes(accepts, value):
            notice(f"{name}={value!r} is not {kind}. Using the default.")
            del os.environ[name]
            if name == "OTEL_TRACES_SAMPLER_ARG":  # The SDK would warn again of a missing one.
                os.environ[name] = "1"


def warn_of_ignored() -> None:
    if settings.text("OTEL_CONFIG_FILE"):
        notice("OTEL_CONFIG_FILE is not read. Set the OTEL_* variables, or call configure().")
    if (settings.text(_LOGGING_HANDLER) or "").lower() == "true":
        notice(
            f"{_LOGGING_HANDLER} is not read. To export `logging` records, unset it and add a handler, as "
            "opentelemetry-instrumentation-logging does from 0.61b0."
        )


def _passes(accepts: Callable[[str], bool], value: str) -> bool:
    try:
        return accepts(value)
    except ValueError:
        return False
