"""The environment, parsed. A bad value gets one warning that names the variable, and the default."""

import functools
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from opentelemetry_prism.guard import notice

T = TypeVar("T")

_BOOLEANS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(
    ("false", "0", "no", "off"), False
)
_OFF = ("off", "disabled", "none")
# Each mode of the standard content switch, as (content on spans, content on log events).
_CONTENT_MODES = {
    "no_content": (False, False),
    "false": (False, False),
    "span_only": (True, False),
    "true": (True, False),
    "event_only": (False, True),
    "span_and_event": (True, True),
}
_MIN_JOURNAL_BYTES = 65536


@dataclass(frozen=True, slots=True)
class Settings:
    """Durations are in seconds. A `directory` of None keeps the journal in memory."""

    disabled: bool
    directory: Path | None
    journal_max_bytes: int
    retention: float
    exit_timeout: float
    schedule_delay: float
    max_batch_spans: int
    destination_id: str | None
    allow_insecure_http: bool
    export_file: Path | None
    export_file_max_bytes: int
    export_names: bool
    allow_attributes: tuple[str, ...]
    deny_attributes: tuple[str, ...]
    max_label_values: int
    stuck_after: float
    runaway_turns: int
    content_on_spans: bool
    content_on_events: bool
    trajectory_path: Path | None
    trajectory_retention_days: float
    prices: Path | None = None


def load() -> Settings:
    """The settings as the environment has them now."""
    on_spans, on_events = choice(
        first_set(
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OTEL_INSTRUMENTATION_GENAI_CAPTURE_CONTENT"
        ),
        _CONTENT_MODES,
        "no_content",
    )
    return Settings(
        disabled=is_disabled(),
        directory=path("OTEL_PRISM_DIR") if text("OTEL_PRISM_DIR") else _state_directory(),
        journal_max_bytes=integer("OTEL_PRISM_JOURNAL_MAX_BYTES", 268_435_456, minimum=_MIN_JOURNAL_BYTES),
        retention=number("OTEL_PRISM_RETENTION_HOURS", 168, minimum=0.0001) * 3600,
        exit_timeout=number("OTEL_PRISM_EXIT_TIMEOUT", 3000) / 1000,
        schedule_delay=number("OTEL_BSP_SCHEDULE_DELAY", 5000, minimum=1) / 1000,
        max_batch_spans=integer("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512),
        destination_id=text("OTEL_PRISM_DESTINATION_ID"),
        allow_insecure_http=flag("OTEL_PRISM_ALLOW_INSECURE_HTTP"),
        export_file=path("OTEL_PRISM_EXPORT_FILE"),
        export_file_max_bytes=integer("OTEL_PRISM_EXPORT_FILE_MAX_BYTES", 8_388_608),
        export_names=flag("OTEL_PRISM_EXPORT_NAMES"),
        allow_attributes=items("OTEL_PRISM_ALLOW_ATTRIBUTES"),
        deny_attributes=items("OTEL_PRISM_DENY_ATTRIBUTES"),
        max_label_values=integer("OTEL_PRISM_MAX_LABEL_VALUES", 64),
        stuck_after=number("OTEL_PRISM_STUCK_AFTER_MINUTES", 15) * 60,
        runaway_turns=integer("OTEL_PRISM_RUNAWAY_TURNS", 50, minimum=0),
        content_on_spans=on_spans,
        content_on_events=on_events,
        trajectory_path=path("OTEL_PRISM_TRAJECTORY_LOG_PATH"),
        trajectory_retention_days=number("OTEL_PRISM_TRAJECTORY_RETENTION_DAYS", 90, minimum=-math.inf),
        prices=prices_path(),
    )


@functools.cache
def current() -> Settings:
    """The settings as first read, for hot paths."""
    return load()


def prices_path() -> Path | None:
    return path("OTEL_PRISM_PRICES")


def is_disabled() -> bool:
    """The specification, and the SDK with it, knows no other spelling than "true"."""
    return choice("OTEL_SDK_DISABLED", {"true": True, "false": False}, "false")


def text(name: str) -> str | None:
    """An empty variable counts as unset, as the OpenTelemetry specification says."""
    return os.environ.get(name, "").strip() or None


def first_set(*names: str) -> str:
    """The first of these variables that is set, or else the last name."""
    return next((name for name in names if text(name)), names[-1])


def items(name: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in (text(name) or "").split(",") if item.strip())


def path(name: str) -> Path | None:
    """Made absolute now, since the app may change its working directory later."""
    value = text(name)
    if value is None or value.lower() in _OFF:
        return None
    return Path(os.path.expanduser(value)).absolute()  # noqa: PTH111 - Path.expanduser raises with no home


def flag(name: str) -> bool:
    return choice(name, _BOOLEANS, "false")


def choice(name: str, options: Mapping[str, T], default: str) -> T:
    value = text(name) or default
    if value.lower() not in options:
        notice(f"{name}={value!r} is not one of {', '.join(options)}. Using {default}.")
        value = default
    return options[value.lower()]


def integer(name: str, default: int, *, minimum: int = 1) -> int:
    return int(_bounded(name, int, "a whole number", default, minimum))


def number(name: str, default: float, *, minimum: float = 0) -> float:
    return _bounded(name, float, "a number", default, minimum)


def _bounded(name: str, parse: Callable[[str], float], kind: str, default: float, minimum: float) -> float:
    raw = text(name)
    if raw is None:
        return default
    try:
        value = parse(raw)
    except ValueError:
        value = math.nan
    if minimum <= value < math.inf:
        return value
    floor = f" of at least {minimum}" if minimum > -math.inf else ""
    notice(f"{name}={raw!r} is not {kind}{floor}. Using {default}.")
    return default


def _state_directory() -> Path:
    from platformdirs import user_state_path

    return user_state_path("opentelemetry-prism", appauthor=False)
