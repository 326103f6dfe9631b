"""The state of the journal and of each destination, as `otel-prism status --json` prints it."""

from pathlib import Path
from typing import Any

from opentelemetry_prism import settings
from opentelemetry_prism.export.destinations import configured_destinations
from opentelemetry_prism.journal.backlog import DestinationState, destination_states, disk_bytes
from opentelemetry_prism.journal.drop_counts import read_counts
from opentelemetry_prism.journal.fingerprint import fingerprint, read_salt
from opentelemetry_prism.journal.slots import UNBOUND
from opentelemetry_prism.privacy.labels import clean_label


def journal_status(directory: Path) -> dict[str, Any]:
    states = destination_states(directory)
    salt = read_salt(directory)
    configured = {
        fingerprint(item.address, salt) for item in configured_destinations(settings.load()) if salt
    }
    bound = [state for state in states if state.key != UNBOUND]
    counts = read_counts(directory)
    return {
        "directory": str(directory),
        "bytes": disk_bytes(directory),
        # The same span can be owed to both a backend and a file, and must not count twice.
        "pending": sum(_owed_by_slot(bound).values()),
        "local": sum(state.backlog.spans for state in states if state.key == UNBOUND),
        "dropped": dict(counts.dropped),
        "repaired": dict(counts.repaired),
        "filtered_keys": sorted(counts.filtered_keys),
        "destinations": [_describe(state, configured=state.key in configured) for state in bound],
    }


def describe_filtered(keys: list[str]) -> str:
    names = ", ".join(clean_label(key, 200) for key in keys)
    return (
        f"{names}: dropped from GenAI spans as possible content. OTEL_PRISM_ALLOW_ATTRIBUTES lets a key pass"
    )


def _owed_by_slot(states: list[DestinationState]) -> dict[str, int]:
    owed: dict[str, int] = {}
    for state in states:
        for slot, spans in state.spans_by_slot.items():
            owed[slot] = max(spans, owed.get(slot, 0))
    return owed


def _describe(state: DestinationState, *, configured: bool) -> dict[str, Any]:
    error = state.last_error
    fields = {
        "id": state.key,
        "kind": state.role.value,
        "name": state.name,
        "pending": state.backlog.spans,
        "pending_bytes": state.backlog.bytes,
        "oldest": state.backlog.oldest,
        "live_writers": state.live_writers,
        "configured": configured,
        "stranded": bool(state.backlog.spans) and not configured and not state.live_writers,
        "last_success": state.last_success,
        "last_error": error and {"time": error[0], "message": error[1]},
    }
    return {key: value for key, value in fields.items() if value is not None}
