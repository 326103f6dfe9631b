"""The spans of a framework that others trace, corrected so that each token, agent and tool counts once.

Such a framework repeats a call's tokens on its own model span and on its agent's. The innermost span that
has them keeps them. The corrections go on a copy, since the application's own processors share the original.
"""

import re
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import StatusCode

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.libraries import FRAMEWORKS
from opentelemetry_prism.sdk.copied_spans import copy_of
from opentelemetry_prism.tracing import measurements, metrics, model_calls, values

SCOPES = tuple(scope for row in FRAMEWORKS.values() for scope in row.scopes)
# Past this the oldest is forgotten, and is exported as its framework made it.
MAX_OPEN = 16_384

_GUARD = Guard("Correcting a framework's span")
_KIND = "openinference.span.kind"
_OPERATIONS = {
    **{name: name for name in (c.INVOKE_AGENT, c.INVOKE_WORKFLOW, c.EXECUTE_TOOL, c.RETRIEVAL)},
    **{name: name for name in (c.CHAT, c.GENERATE_CONTENT, c.EMBEDDINGS, "text_completion")},
    # OpenInference's kinds.
    "AGENT": c.INVOKE_AGENT,
    "TOOL": c.EXECUTE_TOOL,
    "LLM": c.CHAT,
    "EMBEDDING": c.EMBEDDINGS,
    # Older releases of ADK.
    "agent_run": c.INVOKE_AGENT,
    "call_llm": c.GENERATE_CONTENT,
    # Older releases of Semantic Kernel.
    **dict.fromkeys(("chat.completions", "chat.streaming_completions"), c.CHAT),
    **dict.fromkeys(("text.completions", "text.streaming_completions"), "text_completion"),
}
_GENERATING = (c.CHAT, c.GENERATE_CONTENT, "text_completion")
_CALLS = (*_GENERATING, c.EMBEDDINGS)
_SUBJECT_KEYS = {c.INVOKE_AGENT: (c.AGENT_NAME, "agent.name"), c.EXECUTE_TOOL: (c.TOOL_NAME, "tool.name")}
_SUBJECT_IN_NAME = {
    # "invoke_agent guide", "agent_run [guide]" or "guide.run".
    c.INVOKE_AGENT: re.compile(r"\w+ \[?([\w-]{1,64})\]?|([\w-]{1,64})\.\w+"),
    c.EXECUTE_TOOL: re.compile(r"\w+ ([\w-]{1,64})|([\w-]{1,64})\.(?:__call__|acall)"),
}
_TOKENS = ("gen_ai.usage.", "llm.token_count.")


class _Open:
    """A framework's span, or any span beneath one."""

    operation: str | None
    subject: str | None
    is_in_run: bool

    def __init__(self, span: ReadableSpan, parent: "_Open | None", scope: str) -> None:
        self.parent, self.scope = parent, scope
        self.is_frameworks = scope.startswith(SCOPES)
        self.read(span.name, _attributes_of(span))
        # Both the framework and an instrumentor have made a span for one agent or tool call.
        self.is_echo = (
            parent is not None
            and self.subject is not None
            and (parent.operation, parent.subject) == (self.operation, self.subject)
            and self.is_frameworks
            and parent.is_frameworks
            and parent.scope != scope
        )
        self.has_calls = self.counted_below = False
        # The model calls beneath that are still open, and will report their own tokens.
        self.awaited: set[int] = set()

    @property
    def is_wrapper(self) -> bool:
        return self.has_calls and self.operation in _CALLS

    def read(self, name: str, attributes: Mapping[str, Any]) -> None:
        """At its start and again at its end, since some spans get their kind only then."""
        self.operation = _operation(attributes, name if self.is_frameworks else "")
        self.subject = _subject(self.operation, attributes, name)
        # OpenInference has one kind for a whole workflow and for each step in it.
        is_chain = attributes.get(_KIND) == "CHAIN"
        in_run = c.RUN_ID in attributes or (self.parent is not None and self.parent.is_in_run)
        self.is_step = is_chain and in_run
        self.is_in_run = in_run or is_chain or self.operation in (c.INVOKE_AGENT, c.INVOKE_WORKFLOW)

    def repeaters(self) -> Iterator["_Open"]:
        """The spans above that would repeat this one's tokens.

        A model span repeats only its own attempts, not the calls of a tool or an agent beneath it.
        """
        same = _GENERATING if self.operation in _GENERATING else (c.EMBEDDINGS,)
        is_attempt, above = self.operation in _CALLS, self.parent
        while above is not None:
            is_attempt = is_attempt and (above.operation is None or above.operation in same)
            if is_attempt or above.operation not in _CALLS:
                yield above
            above = above.parent


class FrameworkSpans:
    """One for each span processor. Call it for a span in `SCOPES`, and for any while `open` has entries.

    With `measures`, a model call that only the framework saw is added to our metrics.
    """

    def __init__(self, *, measures: bool = False) -> None:
        self.open: OrderedDict[int, _Open] = OrderedDict()
        self._measures = measures

    def start(self, span: ReadableSpan) -> ReadableSpan | None:
        """A framework's span as readers should see it while it is open. None for any other."""
        with _GUARD:
            scope = (span.instrumentation_scope and span.instrumentation_scope.name) or ""
            parent = span.parent and self.open.get(span.parent.span_id)
            if parent or scope.startswith(SCOPES):
                entry = self.open[span.context.span_id] = _Open(span, parent or None, scope)
                if len(self.open) > MAX_OPEN:
                    self.open.popitem(last=False)
                if entry.operation in _CALLS:
                    for above in entry.repeaters():
                        above.awaited.add(span.context.span_id)
                        above.has_calls = True
                if entry.is_frameworks:
                    return copy_of(span, attributes=_described(entry, _attributes_of(span)))
        return None

    def end(self, span: ReadableSpan) -> ReadableSpan:
        with _GUARD:
            if (entry := self.open.pop(span.context.span_id, None)) is None:
                return span
            attributes = _attributes_of(span)
            tokens = [key for key in attributes if key.startswith(_TOKENS)]
            if tokens or entry.operation in _CALLS:
                for above in entry.repeaters():
                    if tokens:
                        above.counted_below = True
                    above.awaited.discard(span.context.span_id)
            if not entry.is_frameworks:
                return span
            entry.read(span.name, attributes)
            if entry.awaited or entry.counted_below:
                for key in tokens:
                    del attributes[key]
            if entry.is_wrapper:
                attributes[c.CALL_WRAPPER] = True
            if self._measures and entry.operation in _CALLS:
                _measure(entry, span, attributes)
            return copy_of(span, attributes=_described(entry, attributes))
        return span


def _attributes_of(span: ReadableSpan) -> dict[str, Any]:
    # Unlike iteration, `copy` takes no lock that this thread may hold.
    source: Any = span.attributes
    attributes = dict(source.copy())
    # OpenInference gives Haystack's prompt builders the kind of a model call.
    if attributes.get(_KIND) == "LLM" and "PromptBuilder" in span.name:
        attributes[_KIND] = "CHAIN"
    return attributes


def _text(attributes: Mapping[str, Any], *keys: str) -> str | None:
    return next(filter(None, (values.text(attributes.get(key)) for key in keys)), None)


def _operation(attributes: Mapping[str, Any], name: str) -> str | None:
    """Some frameworks set their attributes after the start, and only the name tells what has begun."""
    return _OPERATIONS.get(_text(attributes, c.OPERATION, _KIND) or name.partition(" ")[0])


def _subject(operation: str | None, attributes: Mapping[str, Any], name: str) -> str | None:
    """The agent's or the tool's name."""
    if operation is None or operation not in _SUBJECT_KEYS:
        return None
    if stated := _text(attributes, *_SUBJECT_KEYS[operation]):
        return stated
    found = _SUBJECT_IN_NAME[operation].fullmatch(name)
    return found[1] or found[2] if found else None


def _described(entry: _Open, attributes: dict[str, Any]) -> dict[str, Any]:
    if entry.is_echo:
        attributes.pop(c.OPERATION, None)
        attributes.pop(_KIND, None)
    elif entry.is_step:
        attributes[c.NODE_KIND] = "chain"
    elif entry.operation is not None:
        if _KIND not in attributes:
            attributes[c.OPERATION] = entry.operation
        if entry.subject and not _text(attributes, *(keys := _SUBJECT_KEYS[entry.operation])):
            attributes[keys[0]] = entry.subject
    return attributes


def _measure(entry: _Open, span: ReadableSpan, attributes: Mapping[str, Any]) -> None:
    if (recorder := metrics.recorder()) is None:
        return
    call = (
        entry.operation,
        _text(attributes, c.PROVIDER, "gen_ai.system", "llm.provider", "llm.system"),
        _text(attributes, c.REQUEST_MODEL, "llm.model_name", "embedding.model_name"),
    )
    counted = {
        c.INPUT_TOKENS: attributes.get("llm.token_count.prompt"),
        c.OUTPUT_TOKENS: attributes.get("llm.token_count.completion"),
        **attributes,
    }
    seconds = None if entry.is_wrapper else max((span.end_time or 0) - (span.start_time or 0), 0) / 1e9
    failed = span.status.status_code is StatusCode.ERROR
    error_type = _text(attributes, c.ERROR_TYPE) or (c.UNKNOWN_ERROR if failed else None)
    source = metrics.exemplar(span, span.end_time)  # type: ignore[arg-type]
    measurements.add(model_calls.measure, recorder, call, attributes, counted, seconds, error_type, source)
