"""A stream's run, model calls and tools as spans. They hold counts and one-word names, and nothing else.

A subagent's work lies beneath the tool that launched it, in the same run: the CLI's cost covers both.
"""

import hashlib
import re
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

from opentelemetry_prism import conventions as c
from opentelemetry_prism import pricing
from opentelemetry_prism.agent_clis.runs import StreamRun
from opentelemetry_prism.agent_clis.work import LOST, Call, Ending, Tool, Work
from opentelemetry_prism.ingest.stream_times import Interval
from opentelemetry_prism.privacy.masking import mask
from opentelemetry_prism.tracing import values
from opentelemetry_prism.trajectories.format import known
from opentelemetry_prism.trajectories.usage import CALL_KEYS, RUN_KEYS, Tokens
from opentelemetry_prism.version import __version__

_SCOPE = InstrumentationScope(c.SCOPE_NAME, __version__)
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)
_NAME = re.compile(r"[\w.:/@\[\]-]{1,128}")
_ROOT = 0


class RunSpans:
    """For a run whose ids are final."""

    def __init__(self, run: StreamRun, resource: Resource) -> None:
        self.trace_id = int(run.trace_id, 16)
        self._run, self._run_id, self._resource = run, run.run_id, resource
        self._agent = values.text(mask(run.name))

    def of_run(self, ending: Ending | None, interval: Interval) -> ReadableSpan:
        """With no `ending`, it is still open."""
        attributes: dict[str, Any] = {
            c.OPERATION: c.INVOKE_AGENT,
            c.AGENT_NAME: self._agent,
            c.PROVIDER: self._run.reader.provider,
            c.REQUEST_MODEL: name(self._run.reader.model),
            c.IMPORTED: ending is None or None,
        }
        if ending is not None:
            attributes |= _usage(RUN_KEYS, ending.tokens or Tokens(), ending.uncounted_output)
            attributes |= {
                c.RUN_STATUS: None if ending.status == LOST else ending.status,
                c.ERROR_TYPE: _error(ending.error_type),
                c.LIMIT_NAME: ending.limit,
                c.COST_AMOUNT: ending.cost,
                c.COST_CURRENCY: None if ending.cost is None else pricing.CURRENCY,
            }
        return self._span(self._agent, None, attributes, interval)

    def of_call(self, call: Call, interval: Interval) -> ReadableSpan:
        attributes = {
            c.OPERATION: c.CHAT,
            c.PROVIDER: self._run.reader.provider,
            c.REQUEST_MODEL: (model := name(call.name)),
            c.RESPONSE_ID: name(call.id),
            c.TURN: call.turn,
            c.ERROR_TYPE: _error(call.error_type),
            **_usage(CALL_KEYS, call.tokens),
            **call.details,
        }
        return self._span(model, call, attributes, interval)

    def of_tool(self, tool: Tool, interval: Interval) -> ReadableSpan:
        attributes = {
            c.OPERATION: c.EXECUTE_TOOL,
            c.AGENT_NAME: self._agent,
            c.TOOL_NAME: (subject := name(tool.name) or c.OTHER),
            c.TOOL_CALL_ID: name(tool.id),
            c.TOOL_STATUS: tool.status,
            c.ERROR_TYPE: _error(tool.error_type),
        }
        return self._span(subject, tool, attributes, interval)

    def _span(
        self, subject: str | None, work: Work | None, own: dict[str, Any], at: Interval
    ) -> ReadableSpan:
        shared = {
            c.RUN_ID: self._run_id,
            c.CONVERSATION_ID: name(self._run.session),
            c.UNTIMED: not at.timed or None,
        }
        attributes = known(own | shared)
        return ReadableSpan(
            " ".join(filter(None, (own[c.OPERATION], subject))),
            self.context(work.number if work else _ROOT),
            self.context(work.parent or _ROOT) if work else None,
            self._resource,
            attributes,
            kind=SpanKind.CLIENT if isinstance(work, Call) else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR if c.ERROR_TYPE in attributes else StatusCode.UNSET),
            start_time=at.start,
            end_time=at.end,
            instrumentation_scope=_SCOPE,
        )

    def context(self, key: int = _ROOT) -> SpanContext:
        return context(self.trace_id, span_id(self._run_id, key))


def span_id(run_id: str, key: object) -> int:
    return int.from_bytes(hashlib.blake2b(f"{run_id}/{key}".encode(), digest_size=8).digest(), "big") or 1


def context(trace: int, span: int) -> SpanContext:
    return SpanContext(trace, span, False, _SAMPLED)


def _usage(keys: tuple[str, ...], tokens: Tokens, more_output: int = 0) -> dict[str, int | None]:
    output = None if tokens.output is None else tokens.output + more_output
    counts = (tokens.whole_input, output, tokens.cache_read, tokens.cache_write)
    return dict(zip(keys, map(values.count, counts), strict=True))


def name(value: str | None) -> str | None:
    return value if value and _NAME.fullmatch(value) else None


def _error(error_type: str | None) -> str | None:
    return error_type and (values.identifier(error_type) or c.UNKNOWN_ERROR)
