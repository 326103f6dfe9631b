"""Model requests, at the two methods that every model class has.

A wrapper's call gives way to that of the model inside it, so tokens count once however models are nested.
"""

import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.features import Undo, resolve, undo_all
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.instrumentation.pydantic_ai.steps import (
    READING,
    EmbeddingStep,
    ModelStep,
    read_response,
    traced,
)


@guarded("Tracing pydantic-ai")
def _step(model: Any, args: Arguments, kwargs: Keywords) -> ModelStep:
    return ModelStep(
        model,
        argument(args, kwargs, 0, "messages"),
        argument(args, kwargs, 1, "model_settings"),
        argument(args, kwargs, 2, "model_request_parameters"),
    )


async def _request(send: Callable[..., Any], model: Any, args: Arguments, kwargs: Keywords) -> Any:
    step, proceed = _step(model, args, kwargs), functools.partial(send, *args, **kwargs)
    return await (proceed() if step is None else traced(step, proceed))


@asynccontextmanager
async def _stream(
    send: Callable[..., Any], model: Any, args: Arguments, kwargs: Keywords
) -> AsyncIterator[Any]:
    step = _step(model, args, kwargs)
    if step is None:
        async with send(*args, **kwargs) as stream:
            yield stream
        return
    call, stream, error = step.scope.start(), None, None
    try:
        with READING:
            step.began()
        async with AsyncExitStack() as stack:
            # The request goes out here. The call must not be current while the app reads the stream.
            with call.activate():
                stream = await stack.enter_async_context(send(*args, **kwargs))
            yield stream
    except BaseException as raised:
        error = raised
        raise
    finally:
        with READING:
            if stream is not None and not call.covered:
                response = stream.get()
                # Once the model has finished, an exception is that of the stream's reader.
                if error is None or response.finish_reason not in (None, "error"):
                    error = None
                    read_response(call, response, streamed=True)
        call.end(error)


def _traced_request(original: Any, armed: list[bool]) -> Any:
    async def request(self: Any, *args: Any, **kwargs: Any) -> Any:
        send = original.__get__(self, type(self))
        return await (_request(send, self, args, kwargs) if armed else send(*args, **kwargs))

    return request


def _traced_stream(original: Any, armed: list[bool]) -> Any:
    def request_stream(self: Any, *args: Any, **kwargs: Any) -> Any:
        send = original.__get__(self, type(self))
        return _stream(send, self, args, kwargs) if armed else send(*args, **kwargs)

    return request_stream


class EveryModel:
    """Patches each subclass of `Model`, also those defined later: the app sees a run's model, so no proxy."""

    def apply(self) -> Undo:
        root = resolve("pydantic_ai.models:Model")
        armed = [True]
        done: list[Undo] = [armed.clear]

        @guarded("Tracing a pydantic-ai model")
        def patch(kind: type) -> None:
            for name, wrap in (("request", _traced_request), ("request_stream", _traced_stream)):
                if armed and callable(original := vars(kind).get(name)):
                    done.append(_set(kind, name, functools.wraps(original)(wrap(original, armed))))

        def subclassed(kind: Any, /, **options: Any) -> None:
            (own.__get__(None, kind) if own else super(root, kind).__init_subclass__)(**options)
            patch(kind)

        subclassed.__name__ = "__init_subclass__"  # A method is copied and pickled by its name.
        own = vars(root).get("__init_subclass__")
        done.append(_set(root, "__init_subclass__", classmethod(subclassed)))
        for kind in _subclasses(root):
            patch(kind)
        return functools.partial(undo_all, done)


def _subclasses(kind: type[Any]) -> set[type]:
    return {found for child in kind.__subclasses__() for found in (child, *_subclasses(child))}


def _set(kind: type, name: str, value: object) -> Undo:
    original = vars(kind).get(name)
    setattr(kind, name, value)

    def undo() -> None:
        if vars(kind).get(name) is not value:
            return
        if original is None:
            delattr(kind, name)
        else:
            setattr(kind, name, original)

    return undo


async def _embed(send: Callable[..., Any], model: Any, args: Arguments, kwargs: Keywords) -> Any:
    step, proceed = None, functools.partial(send, *args, **kwargs)
    with READING:
        step = EmbeddingStep(model)
    return await (proceed() if step is None else traced(step, proceed))


def _in_place_of_own(package: str, method: str, trace: Callable[..., Any]) -> Patch:
    """The span and the metric of an instrumented wrapper would repeat the tokens of ours."""
    name = method.partition(".")[2]

    def call(wrapped: Callable[..., Any], model: Any, args: Arguments, kwargs: Keywords) -> Any:
        send = getattr(getattr(model, "wrapped", None), name, None)
        return wrapped(*args, **kwargs) if send is None else trace(send, model, args, kwargs)

    return Patch(f"pydantic_ai.{package}.instrumented", method, call)


INSTRUMENTED = (
    _in_place_of_own("models", "InstrumentedModel.request", _request),
    _in_place_of_own("models", "InstrumentedModel.request_stream", _stream),
)
EMBEDDINGS = (_in_place_of_own("embeddings", "InstrumentedEmbeddingModel.embed", _embed),)
