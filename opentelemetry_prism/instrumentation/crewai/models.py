"""Model calls. A provider on a client that we trace has its spans already, and any other gets one here."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation import raw_usage
from opentelemetry_prism.instrumentation.arguments import argument, is_a
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import fields
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step
from opentelemetry_prism.tracing import content, contexts, values
from opentelemetry_prism.tracing.fallback import FallbackCall

# CrewAI's own words, which its providers put beside the API's.
_DETAILS = {"cached_prompt_tokens": c.CACHE_READ_TOKENS, "reasoning_tokens": c.REASONING_TOKENS}


class _ModelCall(FallbackCall):
    def __init__(self, llm: Any) -> None:
        # An LLM that names no provider says "openai", so only a known class is believed.
        provider = "azure.ai.inference" if is_a(llm, "AzureCompletion") else None
        super().__init__(getattr(llm, "model", None), provider=provider)
        # A model may report the same tokens in both ways, and in either way more than once in a call.
        self.tracked: Counter[str] = Counter()
        self.logged: Counter[str] = Counter()


class _Calling(Call[_ModelCall]):
    def __init__(self, llm: Any, messages: object, tools: object) -> None:
        super().__init__(_ModelCall(llm))
        self._messages, self._tools = messages, tools

    def begin(self) -> None:
        if content.enabled():
            said = self._messages
            messages = [{"role": "user", "content": said}] if isinstance(said, str) else said
            self.scope.set_request(*ChatReader(True).prompt({"messages": messages, "tools": self._tools}))

    def observe(self, result: Any) -> None:
        if isinstance(result, str) and not self.scope.covered and content.enabled():
            self.scope.set_reply([parts.answer([parts.text(result)], None)])

    def finish(self, error: BaseException | None) -> None:
        if not self.scope.covered:
            self.scope.set_attributes(self.scope.tracked or self.scope.logged)


def call(llm: Any, args: Arguments, kwargs: Keywords) -> Step:
    return _Calling(llm, argument(args, kwargs, 0, "messages"), argument(args, kwargs, 1, "tools"))


def usage_tracked(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    if pending := _uncovered():
        _add(pending.tracked, argument(args, kwargs, 0, "usage_data"))
    return wrapped(*args, **kwargs)


def usage_logged(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    if pending := _uncovered():
        _add(pending.logged, fields(argument(args, kwargs, 1, "response_obj")).get("usage"))
    return wrapped(*args, **kwargs)


def _uncovered() -> _ModelCall | None:
    pending = contexts.current().get(contexts.FALLBACK)
    return pending if isinstance(pending, _ModelCall) and not pending.covered else None


@guarded("Reading a CrewAI model's usage")
def _add(total: Counter[str], usage: Any) -> None:
    if not isinstance(usage, dict):
        usage = usage.model_dump() if hasattr(usage, "model_dump") else getattr(usage, "__dict__", {})
    found = {key: usage.get(word) for word, key in _DETAILS.items()}
    found |= raw_usage.attributes({"usage": usage, "usage_metadata": usage})
    total.update({key: count for key in c.USAGE if (count := values.count(found.get(key))) is not None})
