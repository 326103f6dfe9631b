"""A LangChain chat model's call. It has a span only where no traced client beneath it makes one."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.bound_tools import tool_definitions
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.clients.reader import (
    SAMPLING,
    Json,
    Parameters,
    integer,
    real,
    stop_sequences,
)
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.langchain import messages, usage
from opentelemetry_prism.instrumentation.langchain.steps import around_streams
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, around
from opentelemetry_prism.tracing import content, contexts, values
from opentelemetry_prism.tracing.fallback import FallbackCall
from opentelemetry_prism.tracing.scopes import Scope

_MODELS = "langchain_core.language_models.chat_models"
_MANAGERS = "langchain_core.callbacks.manager"
# LangChain's names for providers, where the conventions have another.
_PROVIDERS = {
    "amazon_bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google_genai": "gcp.gemini",
    "google_vertexai": "gcp.vertex_ai",
    "ibm": "ibm.watsonx.ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_PARAMETERS: Parameters = {
    **{name: entry for name, entry in SAMPLING.items() if name != "stream"},
    "frequency_penalty": (c.REQUEST_FREQUENCY_PENALTY, real),
    "presence_penalty": (c.REQUEST_PRESENCE_PENALTY, real),
    "seed": (c.REQUEST_SEED, integer),
    "n": (c.REQUEST_CHOICE_COUNT, lambda choices: None if choices == 1 else integer(choices)),
    "max_completion_tokens": SAMPLING["max_tokens"],
    "ls_max_tokens": SAMPLING["max_tokens"],
    "ls_temperature": SAMPLING["temperature"],
}


class _Chat(FallbackCall):
    def __init__(self, model: Any, options: Keywords) -> None:
        super().__init__()
        self._asked = (model, options)

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        """The model is asked only now, since most calls are covered and never get this far."""
        model, options = vars(self).pop("_asked")
        options = {name: value for name, value in options.items() if name not in ("run_manager", "config")}
        known = {**model._get_invocation_params(**options), **model._get_ls_params(**options)}
        name, provider = values.text(known.get("ls_model_name")), known.get("ls_provider", "")
        provider, operation = _PROVIDERS.get(provider, provider), c.CHAT
        if provider in ("gcp.gemini", "gcp.vertex_ai"):
            name, operation = name and name.removeprefix("models/"), c.GENERATE_CONTENT
        self._arguments = (name, provider, operation, None, None)
        self._given = {
            key: value
            for field, (key, clean) in _PARAMETERS.items()
            if (value := clean(known.get(field))) is not None
        }
        if content.enabled():
            stop = known.get("ls_stop") or known.get("stop") or known.get("stop_sequences")
            self.set_request(stop=stop_sequences(stop))
        return super()._describe(parent)

    def note_chunk(self) -> None:
        self._buffered[c.REQUEST_STREAM] = True
        self.first_chunk()

    def read(self, generations: list[Any], shared: Json | None = None) -> None:
        """`shared` is what the provider said of all the choices."""
        if self.covered or not generations:
            return
        replies = [generation.message for generation in generations]
        facts = [
            {**(shared or {}), **(item.generation_info or {}), **item.message.response_metadata}
            for item in generations
        ]
        reasons = [next(filter(None, map(fact.get, _FINISH_KEYS)), "") for fact in facts]
        self.set_response(facts[0].get("model_name") or facts[0].get("model"), facts[0].get("id"), reasons)
        # With several choices, each one carries the usage of the whole call.
        self.set_attributes(usage.attributes(replies[0], facts[0]))
        if content.enabled():
            self.set_reply(list(map(messages.reply, replies, reasons)))


class _ChatStep(Call[_Chat]):
    def __init__(self, model: Any, args: Arguments, kwargs: Keywords) -> None:
        super().__init__(_Chat(model, kwargs))
        self._model, self._input, self._tools = (
            model,
            argument(args, kwargs, 0, "input"),
            kwargs.get("tools") or kwargs.get("functions"),
        )

    def begin(self) -> None:
        if content.enabled():
            sent = self._model._convert_input(self._input).to_messages()
            self.scope.set_request(list(map(messages.request, sent)), tools=tool_definitions(self._tools))

    def observe(self, result: Any) -> None:
        if not self.scope.covered:
            self.scope.read(result.generations, result.llm_output)


def _on(module: str, name: str, listener: Callable[[_Chat, Arguments, Keywords], object]) -> Patch:
    """Shows a method's arguments to the call in progress, if that will have a span."""
    listen = guarded(f"tracing {name}")(listener)

    def call(wrapped: Callable[..., Any], _instance: Any, args: Arguments, kwargs: Keywords) -> Any:
        chat = contexts.current().get(contexts.FALLBACK)
        if isinstance(chat, _Chat) and not chat.covered:
            listen(chat, args, kwargs)
        return wrapped(*args, **kwargs)

    return Patch(module, name, call)


def _chunk(chat: _Chat, _args: Arguments, _kwargs: Keywords) -> None:
    chat.note_chunk()


def _stream_end(chat: _Chat, args: Arguments, kwargs: Keywords) -> None:
    # LangChain has merged the chunks by now, so nothing is kept for each. A completion has no message.
    generations = argument(args, kwargs, 0, "response").generations[0]
    chat.read([generation for generation in generations if hasattr(generation, "message")])


def _cache_hit(chat: _Chat, _args: Arguments, _kwargs: Keywords) -> None:
    chat.covered = True  # No model is called, and the stored reply still has its first usage.


def _on_runs(method: str, listener: Callable[[_Chat, Arguments, Keywords], object]) -> list[Patch]:
    return [_on(_MANAGERS, f"{kind}CallbackManagerForLLMRun.{method}", listener) for kind in ("", "Async")]


FEATURES = (
    Feature(
        "chat model calls",
        around(
            _MODELS, "BaseChatModel._generate_with_cache", "BaseChatModel._agenerate_with_cache", _ChatStep
        ),
    ),
    Feature(
        "streamed chat model calls",
        (*around_streams(_MODELS, "BaseChatModel", _ChatStep), *_on_runs("on_llm_end", _stream_end)),
    ),
    Feature("the time to a chat model's first chunk", _on_runs("on_llm_new_token", _chunk)),
    Feature(None, [_on(_MODELS, "BaseChatModel._convert_cached_generations", _cache_hit)]),
)
