"""Where the `ollama` client is patched."""

from typing import Any

from opentelemetry_prism.instrumentation.clients import direct, other_instrumentors, sending
from opentelemetry_prism.instrumentation.clients.reader import Reader
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.ollama.readers import EmbeddingsReader, GenerationReader
from opentelemetry_prism.instrumentation.patches import Step

_APIS: dict[str, type[Reader]] = {
    "/api/chat": GenerationReader,
    "/api/generate": GenerationReader,
    "/api/embed": EmbeddingsReader,
    "/api/embeddings": EmbeddingsReader,
}
_PEERS = other_instrumentors.for_library("ollama")


def _claim(_: object, request: Any) -> Step | None:
    # A stream is requested at its first read, outside every method. The app cannot replace this header.
    if not request.headers.get("user-agent", "").startswith("ollama-python/"):
        return None
    return direct.begin(request, _APIS, "ollama", _PEERS)


FEATURES = (
    Feature("model calls", [sending.HttpxSend("ollama._client:httpx", _claim)]),
    direct.raising("ollama._types", "ResponseError"),
)
