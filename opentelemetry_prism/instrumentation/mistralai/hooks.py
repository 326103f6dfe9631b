"""Where the `mistralai` client is patched."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from opentelemetry_prism.instrumentation.clients import direct, other_instrumentors, parts, sending
from opentelemetry_prism.instrumentation.clients.reader import Json, Parameters, Prompt, Reader
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.openai.apis import APIS
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step, around
from opentelemetry_prism.tracing.retries import Retries
from opentelemetry_prism.variables import ContextVar


class _Completions(ChatReader):
    parameters: ClassVar[Parameters] = {**ChatReader.parameters, "random_seed": ChatReader.parameters["seed"]}

    def prompt(self, request: Json) -> Prompt:
        code = parts.of(request.get("prompt")) + parts.of(request.get("suffix"))
        chat = super().prompt(request)
        return chat._replace(messages=[parts.message("user", code)]) if code else chat


_ROOT = "mistralai" if "mistralai.basesdk" in sys.modules else "mistralai.client"
_APIS: dict[str, type[Reader]] = {"/completions": _Completions, **APIS}
_PEERS = other_instrumentors.for_library("mistralai", openllmetry_measures=False)
_ITSELF = other_instrumentors.Peer(
    "A mistralai client with a tracer provider of its own", records_metrics=False
)
# Set inside a call, as httpx's client may be shared. It is a list since the library's hooks run in a thread.
_call: ContextVar[list[other_instrumentors.Peer] | None] = ContextVar("prism_mistralai_call", default=None)


@contextlib.contextmanager
def _calling(*_: object) -> Iterator[Callable[[Any], object]]:
    token = _call.set([])
    try:
        with Retries() as ignore:
            yield ignore
    finally:
        with contextlib.suppress(ValueError):  # The collector may close a coroutine in another context.
            _call.reset(token)


def _claim(_: object, request: Any) -> Step | None:
    others = _call.get()
    return None if others is None else direct.begin(request, _APIS, "mistral_ai", _PEERS, *others[:1])


def _own_span(wrapped: Callable[..., Any], hook: Any, args: Arguments, kwargs: Keywords) -> Any:
    """The library would give the global provider a second span. A client with its own provider keeps that."""
    if (others := _call.get()) is not None and len(args) == 2 and sending.api_at(args[1].url.path, _APIS):
        if getattr(hook, "tracer_provider", None) is None:
            hook.request_span = None  # Older releases keep the last request's here.
            return args[1]
        others.append(_ITSELF)
    return wrapped(*args, **kwargs)


_SDK = f"{_ROOT}.basesdk"
_REQUESTS = around(_SDK, "BaseSDK.do_request", "BaseSDK.do_request_async", _calling)
FEATURES = (
    Feature("model calls", (*_REQUESTS, sending.HttpxSend(f"{_SDK}:httpx", _claim))),
    # Newer releases send with httpx2, and still take an app's client from httpx.
    Feature(None, [sending.HttpxSend("httpx", _claim)]),
    Feature(None, [Patch(f"{_ROOT}._hooks.tracing", "TracingHook.before_request", _own_span)]),
    direct.raising(f"{_ROOT}.{'models' if _ROOT == 'mistralai' else 'errors'}.sdkerror", "SDKError"),
)
