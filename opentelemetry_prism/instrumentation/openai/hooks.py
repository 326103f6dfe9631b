"""Where the `openai` client is patched."""

import json
import weakref
from collections.abc import Callable
from typing import Any

from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.clients import attempts, peers, reading
from opentelemetry_prism.instrumentation.clients.reader import Json, Reader, fields
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.openai.embeddings import EmbeddingsReader
from opentelemetry_prism.instrumentation.openai.providers import provider_name
from opentelemetry_prism.instrumentation.openai.responses import ResponsesReader
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step, around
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
_NOTING = Guard("Reading an openai request")

# The send sees only bytes. What the request was built from saves parsing a long prompt again.
_built: weakref.WeakKeyDictionary[Any, tuple[type[Reader], Json, int]] = weakref.WeakKeyDictionary()


def _note_request(wrapped: Callable[..., Any], client: Any, args: Arguments, kwargs: Keywords) -> Any:
    request = wrapped(*args, **kwargs)
    with _NOTING:
        options = args[0] if args else kwargs["options"]
        if request.method == "POST" and (api := _api(options.url)):
            body = fields(options.json_data)
            if options.extra_json:
                body = {**body, **options.extra_json}
            _built[request] = (api, body, kwargs.get("retries_taken", 0) + 1)
    return request


def _api(url: str) -> type[Reader] | None:
    # Azure puts the deployment before the path.
    return _APIS.get(url) or next((api for path, api in _APIS.items() if url.endswith(path)), None)


def _send(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    request = args[0] if args else kwargs["request"]
    built = _built.pop(request, None)
    if built is None:
        return None
    api, body, number = built
    if body and content.enabled():
        body = json.loads(request.content)  # The app's own objects, as the library has serialised them.
    provider = provider_name(client.__class__, request.url.host)
    return attempts.begin(
        api, body, provider=provider, url=request.url, number=number, known_peers=_PEERS[api]
    )


PATCHES = (
    Patch("openai._base_client", "BaseClient._build_request", _note_request),
    # Not the base class's method: workload identity bypasses that, and a provider may replace its response.
    *around("openai._client", "OpenAI._send_request", "AsyncOpenAI._send_request", _send),
    *reading.patches("openai"),
)
FEATURES = (Feature("its calls", PATCHES),)
