"""Where LiteLLM is patched: beneath its public functions, however the app has imported them."""

import contextlib
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from litellm.litellm_core_utils.streaming_handler import CustomStreamWrapper
from litellm.responses.streaming_iterator import (
    ResponsesAPIStreamingIterator,
    SyncResponsesAPIStreamingIterator,
)
from opentelemetry.instrumentation.utils import is_instrumentation_enabled

from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation import unfinished
from opentelemetry_prism.instrumentation.clients.reader import Reader, fields
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.litellm.calls import Call
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.openai.embeddings import EmbeddingsReader
from opentelemetry_prism.instrumentation.openai.responses import ResponsesReader
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step, around
from opentelemetry_prism.tracing import ambient

_CHAT_STREAMS = "litellm.litellm_core_utils.streaming_handler"
_RESPONSE_STREAMS = "litellm.responses.streaming_iterator"
_STREAMS = (CustomStreamWrapper, ResponsesAPIStreamingIterator, SyncResponsesAPIStreamingIterator)
# Each route's format, and the names of its leading parameters.
_ROUTES: dict[str, tuple[type[Reader], tuple[str, str]]] = {
    "chat_completions": (ChatReader, ("model", "messages")),
    "embeddings": (EmbeddingsReader, ("model", "input")),
    "responses": (ResponsesReader, ("input", "model")),
}
_NOTING = Guard("Reading a LiteLLM request")

_streams: weakref.WeakKeyDictionary[Any, Call] = weakref.WeakKeyDictionary()


def _current() -> Call | None:
    call = ambient.current().get(ambient.FALLBACK)
    return call if isinstance(call, Call) and call.is_open else None


def _dispatch(dispatch: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if (route := _ROUTES.get(dispatch.route.value)) is None or not is_instrumentation_enabled():
        return None
    (api, names), (positional, named) = route, args
    return _calling(Call(api, dict(zip(names, positional, strict=False), **named)))


@contextlib.contextmanager
def _calling(call: Call) -> Iterator[Callable[[Any], object]]:
    results: list[Any] = []
    try:
        with call.start().activate():
            yield results.append
    except BaseException as error:
        call.end(error)
        raise
    if not _follow(call, *results):
        call.read_result(*results)
        call.end()


@guarded("Following a LiteLLM stream")
def _follow(call: Call, result: Any) -> bool:
    # One of LiteLLM's functions may hand on the stream that another gave it.
    if not call.is_sent or not isinstance(result, _STREAMS) or result in _streams:
        return False
    _streams[result] = call
    call.heard()
    unfinished.cancel_when_dropped(call, result)
    return True


def _next(stream: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    call = _streams.get(stream)
    return _reading(call) if call is not None and call.is_open else None


@contextlib.contextmanager
def _reading(call: Call) -> Iterator[Callable[[Any], object]]:
    call.set_reading(True)
    try:
        # Some providers are sent the request only at the first read.
        with ambient.Block(None) if call.has_chunks else call.activate():
            yield call.read_chunk
    except BaseException as error:
        call.end(None if isinstance(error, StopIteration | StopAsyncIteration) else error)
        raise
    finally:
        call.set_reading(False)


def _close(stream: Any, args: Arguments, kwargs: Keywords) -> None:
    # A read that fails closes the stream before it raises.
    if (call := _streams.get(stream)) is not None and not call.is_reading:
        call.cancel(time.time_ns())


def _pre_call(wrapped: Callable[..., Any], log: Any, args: Arguments, kwargs: Keywords) -> Any:
    with _NOTING:
        if (call := _current()) is not None and kwargs.get("api_key") != "mock-key":
            call.sending(log.model_call_details, fields(kwargs.get("additional_args")).get("api_base"))
    return wrapped(*args, **kwargs)


def _custom_provider(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    with _NOTING:
        if (call := _current()) is not None:
            call.sending(args[0].logging.model_call_details)
    return wrapped(*args, **kwargs)


def _post(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if (call := _current()) is None:
        return None
    address = str(args[0] if args else kwargs["url"])
    body = kwargs.get("json") or kwargs.get("data") or kwargs.get("content")
    if not call.is_sent and address.endswith("/api/embed"):  # LiteLLM has no pre_call for these.
        call.sending({"model": fields(body).get("model"), "custom_llm_provider": "ollama"}, address)
    return call.post(address, body, bool(kwargs.get("stream"))) if call.is_sent else None


PATCHES = (
    *around("litellm.rust_bridge.dispatch", "PublicDispatch.run", "PublicDispatch.arun", _dispatch),
    Patch("litellm.litellm_core_utils.litellm_logging", "Logging.pre_call", _pre_call),
    Patch("litellm.main", "_complete_custom_providers", _custom_provider),
    *around("litellm.llms.custom_httpx.http_handler", "HTTPHandler.post", "AsyncHTTPHandler.post", _post),
    *around(_CHAT_STREAMS, "CustomStreamWrapper.__next__", "CustomStreamWrapper.__anext__", _next),
    *around(_CHAT_STREAMS, "CustomStreamWrapper.close", "CustomStreamWrapper.aclose", _close),
    *around(
        _RESPONSE_STREAMS,
        "SyncResponsesAPIStreamingIterator.__next__",
        "ResponsesAPIStreamingIterator.__anext__",
        _next,
    ),
    *around(
        _RESPONSE_STREAMS,
        "SyncResponsesAPIStreamingIterator.close",
        "ResponsesAPIStreamingIterator.aclose",
        _close,
    ),
)
FEATURES = (Feature("its calls", PATCHES),)
