"""A LangChain chat model's call. It has a span only where no traced client beneath it makes one."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.langchain import messages
from opentelemetry_prism.instrumentation.langchain.steps import Step, around_streams
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, around
from opentelemetry_prism.tracing import ambient, content, values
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


class _Chat(FallbackCall):
    def __init__(self, model: Any, options: Keywords) -> None:
        super().__init__()
        self._asked = (model, options)

    def _describe(self, parent: Scope | None) -> tuple[str, dict[str, Any]]:
        """The model is asked only now, since most calls are covered and never get this far."""
        model, options = vars(self).pop("_asked")
        known = model._get_ls_params(
            **{k: v for k, v in options.items() if k not in ("run_manager", "config")}
        )
        provider = known.get("ls_provider")
        self._arguments = (known.get("ls_model_name"), _PROVIDERS.get(provider, provider), c.CHAT, None, None)
        self._given = {
            c.REQUEST_TEMPERATURE: values.number(known.get("ls_temperature")),
            c.REQUEST_MAX_TOKENS: values.count(known.get("ls_max_tokens")),
        }
        return super()._describe(parent)

    def read(self, generations: list[Any]) -> None:
        if self.covered or not generations:
            return
        replies = [generation.message for generation in generations]
        facts = [{**(item.generation_info or {}), **item.message.response_metadata} for item in generations]
        reasons = [next(filter(None, map(fact.get, _FINISH_KEYS)), "") for fact in facts]
        self.set_response(facts[0].get("model_name") or facts[0].get("model"), facts[0].get("id"), reasons)
        # With several choices, each one carries the usage of the whole call.
        usage = getattr(replies[0], "usage_metadata", None) or {}
        inputs, outputs = usage.get("input_token_details") or {}, usage.get("output_token_details") or {}
        self.set_usage(
            usage.get("input_tokens"),
            usage.get("output_tokens"),
            inputs.get("cache_read"),
            inputs.get("cache_creation"),
            outputs.get("reasoning"),
        )
        if content.enabled():
            self.set_reply(list(map(messages.reply, replies, reasons)))


class _ChatStep(Step[_Chat]):
    def __init__(self, model: Any, args: Arguments, kwargs: Keywords) -> None:
        super().__init__(_Chat(model, kwargs))
        self._model, self._input, self._tools = model, argument(args, kwargs, 0, "input"), kwargs.get("tools")

    def begin(self) -> None:
        if content.enabled():
            sent = self._model._convert_input(self._input).to_messages()
            self.scope.set_request(list(map(messages.request, sent)), tools=messages.tools(self._tools))

    def observe(self, result: Any) -> None:
        self.scope.read(result.generations)


def _on(module: str, name: str, listener: Callable[[_Chat, Arguments, Keywords], object]) -> Patch:
    """Shows a method's arguments to the call in progress, if that will have a span."""
    listen = guarded(f"tracing {name}")(listener)

    def call(wrapped: Callable[..., Any], _instance: Any, args: Arguments, kwargs: Keywords) -> Any:
        chat = ambient.current().get(ambient.FALLBACK)
        if isinstance(chat, _Chat) and not chat.covered:
            listen(chat, args, kwargs)
        return wrapped(*args, **kwargs)

    return Patch(module, name, call)


def _chunk(chat: _Chat, _args: Arguments, _kwargs: Keywords) -> None:
    chat.first_chunk()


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
