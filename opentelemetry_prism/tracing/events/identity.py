"""Which piece of work the adapter is starting a span for, so that an importer can derive its ids."""

from typing import NamedTuple

from opentelemetry_prism.variables import ContextVar


class Key(NamedTuple):
    """Holds only strings, integers and None, so its `repr` is stable and can be hashed."""

    run_id: str
    # Tells apart the spans of a resumed run: the timestamp of its start event, or else 0, 1, 2...
    segment: int
    # "run", "workflow", "model", "tool", "guardrail", "delegation" or "node".
    kind: str
    # A turn and attempt, a call id, a node id and so on. Empty for a run or workflow.
    detail: tuple[str | int | None, ...] = ()


current_key: ContextVar[Key | None] = ContextVar("prism_event_key", default=None)
