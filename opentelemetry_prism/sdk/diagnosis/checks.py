"""The checks of the settings, the journal, rivals and the endpoint."""

import os
from collections.abc import Iterator
from dataclasses import fields, replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from opentelemetry_prism import settings
from opentelemetry_prism.export.endpoint import (
    Endpoint,
    Signal,
    configured_endpoint,
    export_was_asked_for,
    exporter_names,
)
from opentelemetry_prism.export.retry_policy import Verdict
from opentelemetry_prism.export.status import describe_filtered, journal_status
from opentelemetry_prism.export.transports.otlp import OtlpTransport
from opentelemetry_prism.libraries import FRAMEWORKS
from opentelemetry_prism.pricing import own_prices
from opentelemetry_prism.sdk.diagnosis.coverage import libraries
from opentelemetry_prism.sdk.diagnosis.findings import Finding, Level
from opentelemetry_prism.sdk.distro import rivals

_CHECK_SECONDS = 5.0
_SECONDS = ("retention", "exit_timeout", "schedule_delay", "stuck_after")
# Packages of other GenAI instrumentations, whose spans can cover the same calls as ours.
_GENAI_WORDS = ("genai", "openinference", "openai", "anthropic", "langchain", "llama", "mcp", "litellm")


def diagnose(config: settings.Settings) -> list[Finding]:
    """Sends one empty request to the endpoint for traces, if one is set, and changes nothing."""
    return [*_settings(config), *_journal(config.directory), *_rivals(), *libraries(), *_endpoints()]


def _settings(config: settings.Settings) -> Iterator[Finding]:
    for field in fields(config):
        value = getattr(config, field.name)
        if field.name == "disabled" and value:
            yield Finding(
                "settings", "disabled", "OTEL_SDK_DISABLED is true, so nothing is traced", Level.PROBLEM
            )
        elif field.name == "prices" and value:
            yield _prices(value)
        elif field.name in _SECONDS:
            yield Finding("settings", field.name, f"{value:g} s")
        else:
            shown = ", ".join(value) if isinstance(value, tuple) else str(value)
            yield Finding("settings", field.name, "none" if value in (None, ()) else shown)


def _prices(path: Path) -> Finding:
    try:
        entries = own_prices.read(path).entries
    except own_prices.BadPricesError as error:
        return Finding("settings", "prices", own_prices.describe(path, error), Level.PROBLEM)
    return Finding("settings", "prices", f"{path}, with entries: {len(entries):,}")


def _journal(directory: Path | None) -> Iterator[Finding]:
    if directory is None:
        yield Finding("journal", "off", "spans are held in memory, where a crash loses them", Level.NOTE)
        return
    nearest = next(path for path in (directory, *directory.parents) if os.path.exists(path))  # noqa: PTH110
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield Finding("journal", str(directory), "cannot be written. Set OTEL_PRISM_DIR", Level.PROBLEM)
        return
    status = journal_status(directory)
    dropped = sum(status["dropped"].values())
    detail = f"{status['pending']:,} spans pending, {dropped:,} dropped"
    if status["pending"] or dropped:
        yield Finding("journal", str(directory), f"{detail}. See `otel-prism status`", Level.NOTE)
    else:
        yield Finding("journal", str(directory), detail)
    if status["filtered_keys"]:
        yield Finding("journal", "filtered keys", describe_filtered(status["filtered_keys"]), Level.NOTE)
    for destination in status["destinations"]:
        error = destination.get("last_error")
        failing = error and error["time"] > destination.get("last_success", 0)
        if failing and destination["configured"] and destination["pending"]:
            detail = f"the last attempt failed: {error['message']}. `otel-prism flush` tries again"
            yield Finding("journal", "delivery", detail, Level.PROBLEM)


def _rivals() -> Iterator[Finding]:
    for kind in ("distro", "configurator"):
        variable = f"OTEL_PYTHON_{kind.upper()}"
        chosen, others = settings.text(variable), rivals(f"opentelemetry_{kind}")
        if chosen not in (None, "prism"):
            yield Finding("rivals", variable, f"chooses {chosen!r}, not prism", Level.PROBLEM)
        for other in others if chosen is None else ():
            detail = f"its {kind} may be chosen. Use `otel-prism run`, or set {variable}=prism"
            yield Finding("rivals", _package(other), detail, Level.PROBLEM)
    disabled = settings.items("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS")
    needed = {row.instrumentor for row in FRAMEWORKS.values()}
    for other in entry_points(group="opentelemetry_instrumentor"):
        package = _package(other)
        if (
            other.name not in disabled
            and package not in needed
            and any(word in package for word in _GENAI_WORDS)
        ):
            detail = f"may trace the same calls. To use ours, add {other.name} to "
            yield Finding("rivals", package, f"{detail}OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", Level.NOTE)


def _endpoints() -> Iterator[Finding]:
    for signal in Signal:
        if endpoint := configured_endpoint(signal):
            headers = f", headers: {', '.join(endpoint.headers)}" if endpoint.headers else ""
            yield Finding("export", signal, f"{endpoint.name} by {endpoint.protocol}{headers}")
            if signal is Signal.TRACES:
                yield _check(endpoint)
        elif names := exporter_names(signal):
            yield Finding("export", signal, ", ".join(names))
        elif export_was_asked_for(signal):
            yield Finding("export", signal, "the endpoint is not a valid URL", Level.PROBLEM)
        else:
            yield Finding("export", signal, "no endpoint is set, so nothing is sent")


def _check(endpoint: Endpoint) -> Finding:
    transport = OtlpTransport(
        replace(endpoint, timeout=min(endpoint.timeout or _CHECK_SECONDS, _CHECK_SECONDS))
    )
    try:
        answer = transport.send(b"", 0)
    finally:
        transport.close()
    if answer.verdict is Verdict.ACCEPTED:
        return Finding("export", "check", "the endpoint accepts requests")
    if answer.verdict is Verdict.REFUSED:
        detail = f"the endpoint answers, and refuses an empty request as some backends do ({answer.cause})"
        return Finding("export", "check", detail, Level.NOTE)
    return Finding("export", "check", answer.cause, Level.PROBLEM)


def _package(entry_point: EntryPoint) -> str:
    return entry_point.dist.name if entry_point.dist else entry_point.name
