"""Model calls. A model on a client that we trace has its spans already, and any other gets one here."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import wrapt

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.openai_agents import prompts
from opentelemetry_prism.instrumentation.openai_agents.teams import current_team
from opentelemetry_prism.instrumentation.openai_agents.usage import read_usage
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords
from opentelemetry_prism.tracing import content
from opentelemetry_prism.tracing.fallback import FallbackCall

# As Google names its models, and as LiteLLM names them on Google's two APIs.
_GEMINI = re.compile(r"gemini[-/]|vertex_ai(_beta)?/gemini")


def note_model(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    model = wrapped(*args, **kwargs)
    if team := current_team.get():
        team.model = model
    return model


def each_response(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    if "get_response" in kwargs:
        kwargs = kwargs | {"get_response": partial(_traced_response, kwargs["get_response"])}
    return wrapped(*args, **kwargs)


def each_stream(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    if "get_stream" in kwargs:
        kwargs = kwargs | {"get_stream": partial(_traced_stream, kwargs["get_stream"])}
    return wrapped(*args, **kwargs)


def trace_model(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Before 0.12 the loop calls the model itself. It shows the model to nobody, so a proxy can stand in."""
    return _TracedModel(note_model(wrapped, None, args, kwargs))


class _TracedModel(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def get_response(self, *args: Any, **kwargs: Any) -> Any:
        _note_request(args, kwargs)
        return _traced_response(partial(self.__wrapped__.get_response, *args, **kwargs))

    def stream_response(self, *args: Any, **kwargs: Any) -> Any:
        _note_request(args, kwargs)
        return _traced_stream(partial(self.__wrapped__.stream_response, *args, **kwargs))


def _note_request(args: Arguments, kwargs: Keywords) -> None:
    if content.enabled() and (team := current_team.get()):
        team.request = dict(zip(prompts.PARAMETERS, args, strict=False)) | kwargs


async def _traced_response(get_response: Callable[[], Awaitable[Any]]) -> Any:
    call = _new_call()
    if call is None:
        return await get_response()
    with call:
        if content.enabled():
            _read_request(call)
        response = await get_response()
        if not call.covered:
            _read_response(call, response)
    return response


async def _traced_stream(get_stream: Callable[[], AsyncIterator[Any]]) -> AsyncIterator[Any]:
    call, events, error = _new_call(), get_stream(), None
    try:
        if call is not None:
            # The request goes out for the first event. The call must not be current while we yield.
            with call.start().activate():
                _read_request(call)
                first = await anext(events, None)
            if first is None:
                return
            _read_event(call, first)
            yield first
        async for event in events:
            if call is not None and not call.covered:
                _read_event(call, event)
            yield event
    except BaseException as raised:
        error = raised
        raise
    finally:
        if call is not None:
            call.end(error)
        if close := getattr(events, "aclose", None):
            await close()


@guarded("Starting an openai-agents model call")
def _new_call() -> FallbackCall | None:
    team = current_team.get()
    if team is None:
        return None
    name = getattr(team.model, "model", None)
    is_gemini = isinstance(name, str) and _GEMINI.match(name)
    return FallbackCall(name, operation=c.GENERATE_CONTENT if is_gemini else c.CHAT)


@guarded("Reading an openai-agents request")
def _read_request(call: FallbackCall) -> None:
    if content.enabled() and (team := current_team.get()):
        call.set_request(*prompts.prompt(team.request))


@guarded("Reading an openai-agents event")
def _read_event(call: FallbackCall, event: Any) -> None:
    if event.type == "response.completed":
        _read_response(call, event.response)
    elif event.type.endswith(".delta"):
        call.first_chunk()


@guarded("Reading an openai-agents response")
def _read_response(call: FallbackCall, response: Any) -> None:
    if not call.covered:
        read_usage(call, response)
        if content.enabled():
            call.set_reply(prompts.reply(response) or None)
