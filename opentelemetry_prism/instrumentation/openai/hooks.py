"""Where the `openai` client is patched."""

import functools
import json
from typing import Any

from opentelemetry_prism.instrumentation.clients import attempts, peers, reading, sending
from opentelemetry_prism.instrumentation.clients.reader import Json, Reader
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.openai.embeddings import EmbeddingsReader
from opentelemetry_prism.instrumentation.openai.providers import provider_name
from opentelemetry_prism.instrumentation.openai.responses import ResponsesReader
from opentelemetry_prism.instrumentation.patches import Step, around
from opentelemetry_prism.tracing import content

_APIS: dict[str, type[Reader]] = {
    "/chat/completions": ChatReader,
    "/responses": ResponsesReader,
    "/embeddings": EmbeddingsReader,
}
# OpenLLMetry records no metrics for the Responses API.
_PEERS = {
    api: peers.for_library("openai", openllmetry_measures=api is not ResponsesReader)
    for api in _APIS.values()
}


def _recognise(client: Any, options: Any, number: int) -> sending.Opener | None:
    api = _api(options.url)
    if api is None:
        return None
    return functools.partial(_begin, api, sending.body(options), client.__class__, number)


def _api(url: str) -> type[Reader] | None:
    # Azure puts the deployment before the path.
    return _APIS.get(url) or next((api for path, api in _APIS.items() if url.endswith(path)), None)


def _begin(api: type[Reader], body: Json, client: type, number: int, request: Any) -> Step | None:
    if body and content.enabled():
        body = json.loads(request.content)  # The app's own objects, as the library has serialised them.
    provider = provider_name(client, request.url.host)
    return attempts.begin(
        api, body, provider=provider, url=request.url, number=number, known_peers=_PEERS[api]
    )


FEATURES = (
    Feature(
        "model calls",
        (
            sending.noting("openai", _recognise),
            # Not the base class's: workload identity bypasses that, and a provider may replace its response.
            *around("openai._client", "OpenAI._send_request", "AsyncOpenAI._send_request", sending.send),
        ),
        *sending.through_httpx("openai", _recognise),
    ),
    *reading.features("openai"),
)
