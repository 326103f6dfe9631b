"""Where DSPy is patched: around one attempt, below its cache and its retries."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, around
from opentelemetry_prism.tracing.fallback import FallbackCall

# The prefixes of DSPy's model names, where the conventions have another name for the provider.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}


def _attempt(_: Any, args: Arguments, kwargs: Keywords) -> Step:
    lm, _, _, _, state, _ = args
    prefix, slash, model = lm.model.partition("/")
    call = FallbackCall(model, provider=_PROVIDERS.get(prefix, prefix)) if slash else FallbackCall(prefix)
    return _calling(call, state)


@contextlib.contextmanager
def _calling(call: FallbackCall, state: object) -> Iterator[Callable[[Any], object]]:
    with call:
        try:
            yield lambda _: None
        finally:  # An attempt that fails may have been billed.
            _read(call, state)


@guarded("Reading a DSPy response")
def _read(call: FallbackCall, state: Any) -> None:
    if call.covered or state.result is None:
        return
    usage = state.result.usage
    given, made = usage.get("prompt_tokens_details") or {}, usage.get("completion_tokens_details") or {}
    call.set_usage(
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
        given.get("cached_tokens") or None,
        given.get("cache_creation_tokens") or None,
        made.get("reasoning_tokens") or None,
    )
    for response in state.result.responses:
        call.set_response(response.model, response.id, [response.finish_reason])


FEATURES = (Feature("model calls", around("dspy.clients.execution", "_attempt", "_aattempt", _attempt)),)
