"""A LlamaIndex LLM's call. It has a span only where no traced client beneath it makes one."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation import raw_usage
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.bound_tools import tool_definitions
from opentelemetry_prism.instrumentation.clients.reader import stop_sequences
from opentelemetry_prism.instrumentation.llama_index import messages, streams
from opentelemetry_prism.instrumentation.llama_index.retrieval import end_assembly
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords
from opentelemetry_prism.tracing import content, values
from opentelemetry_prism.tracing.fallback import FallbackCall

_PACKAGES = "llama_index.llms."
# The names of LlamaIndex's packages, where the conventions have another for the provider.
_PROVIDERS = {
    "azure_openai": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "bedrock_converse": "aws.bedrock",
    "google_genai": "gcp.gen_ai",
    "ibm": "ibm.watsonx.ai",
    "mistralai": "mistral_ai",
    "vertex": "gcp.vertex_ai",
}
_USAGE_NAMES = (("prompt_tokens", "completion_tokens"), ("input_tokens", "output_tokens"))
_BILLED_FIELDS = ("model", "usage", "usage_metadata", "service_tier", "output")


class _Chat(FallbackCall):
    # The last response that had the provider's own usage.
    _billed: object = None

    @guarded("Reading a LlamaIndex model's reply")
    def read(self, response: Any, is_last: bool = True) -> None:
        """Each item of a stream holds all the text so far."""
        if self.covered:
            return
        raw, added = _field(response, "raw"), _field(response, "additional_kwargs")
        own = _field(raw, "usage") or _field(added, "usage")
        for usage in (added, own):
            for input_name, output_name in _USAGE_NAMES:
                self.set_usage(_field(usage, input_name), _field(usage, output_name))
        if own or _field(raw, "usage_metadata"):
            self._billed = response
        self.set_response(_field(raw, "model"), _field(raw, "id"))
        if not is_last:
            self.first_chunk()
        elif content.enabled() and response is not None:
            self.set_reply([messages.reply(response)])

    def _conclude(self, ended_at: int) -> None:
        response, self._billed = self._billed, None
        if response is not None:
            self._buffered.update(_bill(response) or {})
        super()._conclude(ended_at)


@guarded("Reading a LlamaIndex model's usage")
def _bill(response: object) -> dict[str, Any]:
    raw = _field(response, "raw")
    raw = _field(raw, "response") or raw  # The last event of a Responses stream.
    reply = {name: _field(raw, name) for name in _BILLED_FIELDS}
    reply["usage"] = reply["usage"] or _field(_field(response, "additional_kwargs"), "usage")
    return raw_usage.attributes({name: _plain(value) for name, value in reply.items()})


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    # A client builds its objects unchecked, and pydantic would warn of any odd value in them.
    return value.model_dump(warnings=False) if hasattr(value, "model_dump") else value


def _field(source: object, name: str) -> Any:
    return source.get(name) if isinstance(source, dict) else getattr(source, name, None)


@guarded("Tracing a LlamaIndex model call")
def _open(llm: object, args: Arguments, kwargs: Keywords) -> _Chat:
    end_assembly()
    # Not `llm.metadata`, which raises for a model it does not know, and in some providers asks the server.
    names = (values.text(getattr(llm, field, None)) for field in ("model", "model_name", "model_id"))
    modules = (kind.__module__ for kind in type(llm).__mro__)
    package = next((module.split(".")[2] for module in modules if module.startswith(_PACKAGES)), "")
    model, provider = next(filter(None, names), None), _PROVIDERS.get(package, package) or None
    is_gemini = package in ("gemini", "google_genai", "vertex") and "gemini" in (model or "gemini")
    chat = _Chat(model, provider=provider, operation=c.GENERATE_CONTENT if is_gemini else c.CHAT).start()
    if content.enabled():
        chat.set_request(
            messages.request(argument(args, kwargs, 0, "messages", kwargs.get("prompt"))),
            tools=tool_definitions(kwargs.get("tools")),
            stop=_stop(kwargs) or _stop(getattr(llm, "additional_kwargs", None)),
        )
    return chat


def _stop(options: object) -> list[str] | None:
    return stop_sequences(_field(options, "stop") or _field(options, "stop_sequences"))


@contextmanager
def _sending(chat: _Chat) -> Iterator[None]:
    try:
        with chat.activate():
            yield
    except BaseException as error:
        chat.end(error)
        raise


def _settle(chat: _Chat, result: Any) -> Any:
    """Most providers send a stream's request at its first item, so the call stays open for a stream."""
    if not chat.covered and streams.is_stream(result):
        return streams.within(chat, result, chat.read)
    chat.read(result)
    chat.end()
    return result


def call(wrapped: Callable[..., Any], llm: Any, args: Arguments, kwargs: Keywords) -> Any:
    if inspect.iscoroutinefunction(wrapped):
        return _call_async(wrapped, llm, args, kwargs)
    if (chat := _open(llm, args, kwargs)) is None:
        return wrapped(*args, **kwargs)
    with _sending(chat):
        result = wrapped(*args, **kwargs)
    return _settle(chat, result)


async def _call_async(wrapped: Callable[..., Any], llm: Any, args: Arguments, kwargs: Keywords) -> Any:
    if (chat := _open(llm, args, kwargs)) is None:
        return await wrapped(*args, **kwargs)
    with _sending(chat):
        result = await wrapped(*args, **kwargs)
    return _settle(chat, result)
