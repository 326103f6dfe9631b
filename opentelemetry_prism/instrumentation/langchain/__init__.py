"""`prism_langchain`: the chains, chat models, tools and retrievers of `langchain-core`.

These are patches, not a callback handler. A handler is run for every internal runnable, and in async code
it runs in a copy of the context, so it cannot make a span current for a tool's own code.
"""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class LangChainInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["langchain-core"]
    hooks = MappingProxyType(
        {
            **{
                f"langchain_core.runnables.{module}": f"{__name__}.runnables.{module}"
                for module in ("base", "branch", "fallbacks", "passthrough", "retry")
            },
            "langchain_core.language_models.chat_models": f"{__name__}.chat",
            "langchain_core.tools.base": f"{__name__}.tools",
            "langchain_core.retrievers": f"{__name__}.retrievers",
            "langchain.chains.base": f"{__name__}.legacy",
            "langchain.agents.agent": f"{__name__}.executors",
            "langchain_classic.chains.base": f"{__name__}.legacy",
            "langchain_classic.agents.agent": f"{__name__}.executors",
            "langsmith._internal.otel._otel_exporter": f"{__name__}.langsmith",
        }
    )
