"""Where LiteLLM is patched: beneath its public functions, however the app has imported them."""

import contextlib
import functools
import time
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import litellm
from opentelemetry.instrumentation.utils import is_instrumentation_enabled

from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation import unfinished
from opentelemetry_prism.instrumentation.clients.reader import Reader, fields
from opentelemetry_prism.instrumentation.clients.reading import retrying
from opentelemetry_prism.instrumentation.features import Feature, exists, resolve
from opentelemetry_prism.instrumentation.litellm.calls import Call
from opentelemetry_prism.instrumentation.litellm.decorated import DecoratedPatch
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.openai.embeddings import EmbeddingsReader
from opentelemetry_prism.instrumentation.openai.responses import ResponsesReader
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step, around
from opentelemetry_prism.tracing import contexts
from opentelemetry_prism.tracing.retries import Retries
from opentelemetry_prism.tracing.values import count


class _Route(NamedTuple):
    api: type[Reader]
    module: str
    function: str
    async_function: str
    leading_parameters: tuple[str, str]


_ROUTES = {
    "chat_completions": _Route(
        ChatReader, "litellm.main", "completion", "acompletion", ("model", "messages")
    ),
    "embeddings": _Route(EmbeddingsReader, "litellm.main", "embedding", "aembedding", ("model", "input")),
    "responses": _Route(
        ResponsesReader, "litellm.responses.main", "responses", "aresponses", ("input", "model")
    ),
}
_DISPATCH = "litellm.rust_bridge.dispatch"
_CHAT_STREAMS = "litellm.litellm_core_utils.streaming_handler"
_RESPONSE_STREAMS = "litellm.responses.streaming_iterator"
_STREAM_NAMES = (
    f"{_CHAT_STREAMS}:CustomStreamWrapper",
    f"{_RESPONSE_STREAMS}:ResponsesAPIStreamingIterator",
    f"{_RESPONSE_STREAMS}:SyncResponsesAPIStreamingIterator",
)
_STREAMS = tuple(resolve(name) for name in _STREAM_NAMES if exists(name))
# Newer releases send each call through one dispatcher, which may hand it to native code.
_HAS_DISPATCHER = all(exists(f"litellm.{route}.dispatch") for route in _ROUTES) and all(
    exists(f"{_DISPATCH}:PublicDispatch.{method}") for method in ("run", "arun")
)
_NOTING = Guard("Reading a LiteLLM request")

_streams: weakref.WeakKeyDictionary[Any, Call] = weakref.WeakKeyDictionary()
# By LiteLLM's log of a call, which its retries and fallbacks share.
_tries: "weakref.WeakKeyDictionary[Any, _Tries]" = weakref.WeakKeyDictionary()


class _Tries(Retries):
    """For a release that retries above the functions that we patch."""

    def __init__(self, request: Keywords) -> None:
        self.failures: Counter[str] = Counter()
        self.allowed = count(request.get("num_retries") or litellm.num_retries) or 0


def _current() -> Call | None:
    call = contexts.current().get(contexts.FALLBACK)
    return call if isinstance(call, Call) and call.is_open else None


def _request(route: _Route, args: Arguments, kwargs: Keywords) -> Keywords | None:
    # Given its async twin's name, a function only prepares a coroutine.
    if kwargs.get(route.async_function) or kwargs.get("text_completion") or not is_instrumentation_enabled():
        return None
    request = dict(zip(route.leading_parameters, args, strict=False), **kwargs)
    # The log refers to the call's stream, which must be free to be collected.
    request.pop("litellm_logging_obj", None)
    return request


def _dispatch(dispatch: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if (route := _ROUTES.get(dispatch.route.value)) is None or (request := _request(route, *args)) is None:
        return None
    return _calling(Call(route.api, request), Retries())


def _try(route: _Route, _: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    """Without the dispatcher we are beneath LiteLLM's retries, and see each as a call."""
    if (request := _request(route, args, kwargs)) is None:
        return None
    log, model = kwargs.get("litellm_logging_obj"), str(request.get("model"))
    tries = None if log is None else _tries.get(log)
    # A try inside another is a fallback's.
    if tries is None or tries.is_open:
        tries, is_first = _Tries(request), tries is None
        if log is not None and is_first:
            _tries[log] = tries
            if tries.allowed:
                weakref.finalize(log, tries.release)
    tries.goes_on = route.api is ChatReader and tries.failures.total() < tries.allowed
    return _counting(Call(route.api, request, tries.failures[model]), tries, model)


@contextlib.contextmanager
def _counting(call: Call, tries: _Tries, model: str) -> Iterator[Callable[[Any], object]]:
    try:
        with _calling(call, tries) as observe:
            yield observe
    except Exception:
        tries.failures[model] += call.is_sent
        raise


@contextlib.contextmanager
def _calling(call: Call, retries: Retries) -> Iterator[Callable[[Any], object]]:
    results: list[Any] = []
    goes_on, retries.goes_on = retries.goes_on, False
    with retries:
        try:
            with call.start().activate():
                yield results.append
        except BaseException as error:
            call.end(error)
            retries.goes_on = goes_on and isinstance(error, Exception)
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
        with contexts.Block(None) if call.has_chunks else call.activate():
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
    handler = wrapped(*args, **kwargs)
    if (call := _current()) is None:
        return handler

    def handle(*arguments: Any, **keywords: Any) -> Any:
        with _NOTING:
            call.sending(keywords["logging_obj"].model_call_details)
        return handler(*arguments, **keywords)

    return handle


def _post(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    if (call := _current()) is None:
        return None
    address = str(args[0] if args else kwargs["url"])
    body = kwargs.get("json") or kwargs.get("data") or kwargs.get("content")
    if not call.is_sent and address.endswith("/api/embed"):  # LiteLLM has no pre_call for these.
        call.sending({"model": fields(body).get("model"), "custom_llm_provider": "ollama"}, address)
    return call.post(address, body, bool(kwargs.get("stream"))) if call.is_sent else None


def _decorated(name: str) -> list[Patch]:
    route = _ROUTES[name]
    patches = around(route.module, route.function, route.async_function, functools.partial(_try, route))
    return [DecoratedPatch(patch.module, patch.name, patch.wrapper) for patch in patches]


_PRE_CALL = Patch("litellm.litellm_core_utils.litellm_logging", "Logging.pre_call", _pre_call)
_CALLS = (
    [
        Feature(
            "model calls",
            [_PRE_CALL, *around(_DISPATCH, "PublicDispatch.run", "PublicDispatch.arun", _dispatch)],
        )
    ]
    if _HAS_DISPATCHER
    else [
        Feature("model calls", [_PRE_CALL, *_decorated("chat_completions"), *_decorated("embeddings")]),
        Feature("calls of `responses`", _decorated("responses"), only_if="litellm:responses"),
    ]
)
# Each of these came with another release. Until then a stream can only be dropped.
_CLOSES = (
    *around(_CHAT_STREAMS, "CustomStreamWrapper.close", "CustomStreamWrapper.aclose", _close),
    *around(
        _RESPONSE_STREAMS,
        "SyncResponsesAPIStreamingIterator.close",
        "ResponsesAPIStreamingIterator.aclose",
        _close,
    ),
)
FEATURES = (
    *_CALLS,
    Feature(
        "the token usage of providers other than OpenAI",
        around("litellm.llms.custom_httpx.http_handler", "HTTPHandler.post", "AsyncHTTPHandler.post", _post),
    ),
    Feature(
        "how a stream of `completion` ends",
        around(_CHAT_STREAMS, "CustomStreamWrapper.__next__", "CustomStreamWrapper.__anext__", _next),
    ),
    Feature(
        "how a stream of `responses` ends",
        around(
            _RESPONSE_STREAMS,
            "SyncResponsesAPIStreamingIterator.__next__",
            "ResponsesAPIStreamingIterator.__anext__",
            _next,
        ),
        only_if="litellm:responses",
    ),
    Feature(
        "calls of a `CustomLLM`",
        [Patch("litellm.main", "custom_chat_llm_router", _custom_provider)],
        only_if="litellm:CustomLLM",
    ),
    *(Feature(None, [patch]) for patch in _CLOSES),
    retrying("litellm.router", "Router.function_with_fallbacks", "Router.async_function_with_fallbacks"),
)
