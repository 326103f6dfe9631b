"""Where the `cohere` clients are patched."""

from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation import rag_steps
from opentelemetry_prism.instrumentation.arguments import size
from opentelemetry_prism.instrumentation.clients import direct, other_instrumentors, sending
from opentelemetry_prism.instrumentation.clients.reader import Reader
from opentelemetry_prism.instrumentation.cohere import readers
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step, around
from opentelemetry_prism.tracing import values
from opentelemetry_prism.tracing.retries import Retries

_HTTP = "cohere.core.http_client"
_APIS: dict[str, type[Reader]] = {
    "/v2/chat": readers.ChatReader,
    "/v1/chat": readers.FirstChatReader,
    "/v2/embed": readers.EmbeddingsReader,
    "/v1/embed": readers.EmbeddingsReader,
}
_PEERS = other_instrumentors.for_library("cohere", openllmetry_measures=False)


def _claim(client: Any, request: Any) -> Step | None:
    if request.headers.get("x-fern-sdk-name") != "cohere":
        return None
    return direct.begin(request, _APIS, _provider(client), _PEERS)


def _provider(client: Any) -> str:
    """A cloud's client has an event hook, which turns each request to that cloud as it is sent."""
    for hook in client.event_hooks["request"]:
        module = getattr(hook, "__module__", None)
        if module == "cohere.oci_client":
            return "oci"
        if module == "cohere.aws_client":
            held = [cell.cell_contents for cell in hook.__closure__]
            return "aws.bedrock" if "bedrock" in held else "aws.sagemaker"
    return "cohere"


def _rerank(_: object, args: Arguments, kwargs: Keywords) -> Step | None:
    scored = size(kwargs.get("documents"))
    return rag_steps.step(
        c.RERANK_SPAN,
        {c.RAG_TOP_K: values.count(kwargs.get("top_n"))},
        lambda raw: {c.RAG_CHUNK_COUNT: scored, c.RAG_RESULT_COUNT: size(getattr(raw.data, "results", None))},
    )


FEATURES = (
    Feature("model calls", [sending.HttpxSend(f"{_HTTP}:httpx", _claim)]),
    Feature(None, around(_HTTP, "HttpClient.request", "AsyncHttpClient.request", lambda *_: Retries())),
    Feature(
        "reranking",
        (
            *around("cohere.raw_base_client", "RawBaseCohere.rerank", "AsyncRawBaseCohere.rerank", _rerank),
            *around("cohere.v2.raw_client", "RawV2Client.rerank", "AsyncRawV2Client.rerank", _rerank),
        ),
    ),
    direct.raising("cohere.core.api_error", "ApiError"),
)
