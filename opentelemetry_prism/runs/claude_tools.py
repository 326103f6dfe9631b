"""Claude Code says how a tool call went, and that it ran a sub-agent, only in the spans around it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.model.dialects import Kind, text
from opentelemetry_prism.model.records import known
from opentelemetry_prism.model.senders import CLAUDE_CODE, CLAUDE_TOOL
from opentelemetry_prism.model.spans import Span

_PERMISSION, _EXECUTION = f"{CLAUDE_TOOL}.blocked_on_user", f"{CLAUDE_TOOL}.execution"


def with_tool_outcomes(spans: Iterable[Span]) -> list[Span]:
    given = list(spans)
    tools = {(span.trace_id, span.span_id): span for span in given if span.name == CLAUDE_TOOL}
    if not tools:
        return given
    callers = {(span.trace_id, span.parent_id) for span in given if span.operation.kind is Kind.MODEL}
    changed: dict[tuple[str, str], Span] = {}

    def change(span: Span, attributes: dict[str, Any], *, failed: bool) -> None:
        changed[span.trace_id, span.span_id] = replace(
            span, attributes={**span.attributes, **known(**attributes)}, failed=failed
        )

    for span in given:
        if (tool := tools.get((span.trace_id, span.parent_id or ""))) is None:
            continue
        if span.name == _PERMISSION and span.attributes.get("decision") == "reject":
            change(tool, {c.TOOL_STATUS: c.BLOCKED}, failed=False)
        elif span.name == _EXECUTION:
            if span.failed:
                change(tool, {c.ERROR_TYPE: span.error_type}, failed=True)
            if (span.trace_id, span.span_id) in callers and (name := _sub_agent(tool)):
                change(span, {c.OPERATION: c.INVOKE_AGENT, c.AGENT_NAME: name}, failed=span.failed)
    return [changed.get((span.trace_id, span.span_id), span) for span in given]


def _sub_agent(tool: Span) -> str | None:
    """Other tools call a model too, as WebFetch does to read a page."""
    if tool.operation.name not in ("Agent", "Task"):
        return None
    return text(tool.attributes, "subagent_type") or f"{CLAUDE_CODE} sub-agent"
