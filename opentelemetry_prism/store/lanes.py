"""What a window calls agents, workflows, groups and remote parties. Every name here has been cleaned."""

import functools
import re

from opentelemetry_prism import conventions as c
from opentelemetry_prism.model.dialects import text
from opentelemetry_prism.model.spans import Span
from opentelemetry_prism.privacy.labels import clean_label

YOU = "you"
# The first word of a figure's key, and what follows it.
RUNS = "runs"  # lane, status
TOOLS = "tools"  # lane, status, name
CALLS = "calls"  # lane, and whether it counts as a call
REQUESTS = "requests"  # sender, recipient, kind, and the status if it is one of FAILURES
FAILURES = (c.FAILED, "lost")

_REMOVED_AGENT, _REMOVED_GROUP = "Removed agent", "Removed group"
_STAND_IN = re.compile("[0-9a-f]{12}")

clean = functools.lru_cache(maxsize=4096)(clean_label)


def name_of(span: Span) -> str:
    """Another library may name an agent or a tool only in the span's name."""
    operation = span.operation
    return operation.name or span.name.removeprefix(operation.verb or c.DELEGATE_SPAN).strip()


def agent_lane(name: str | None, span: Span) -> str:
    return f"agent:{_unless_session(clean(name or ''), span) or _REMOVED_AGENT}"


def workflow_lane(span: Span) -> str:
    return f"workflow:{_unless_session(clean(name_of(span)), span) or 'Unnamed'}"


def is_workflow(lane: str) -> bool:
    return lane.startswith("workflow:")


def request_key(sender: str, recipient: str, kind: str, status: str = "") -> str:
    return "\t".join((REQUESTS, sender, recipient, kind, status if status in FAILURES else ""))


def group_lane(span: Span) -> str | None:
    if not text(span.attributes, c.AGENT_GROUP):
        return None
    return f"group:{local_name(span, c.AGENT_GROUP) or _REMOVED_GROUP}"


def party(span: Span, key: str) -> str:
    if key not in span.attributes and text(span.attributes, c.MESSAGE_REMOTE):
        return f"remote:{local_name(span, c.MESSAGE_REMOTE) or _REMOVED_AGENT}"
    return agent_lane(text(span.attributes, key), span)


def local_name(span: Span, key: str) -> str | None:
    """None for a stand-in whose name is not on this host."""
    name = text(span.attributes, key)
    return None if name is None or _STAND_IN.fullmatch(name) else _unless_session(clean(name), span) or None


def _unless_session(name: str, span: Span) -> str | None:
    session = span.attributes.get(c.CONVERSATION_ID)
    return None if type(session) is str and name in (session, len(session) > 79 and clean(session)) else name
