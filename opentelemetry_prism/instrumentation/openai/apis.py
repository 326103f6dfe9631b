"""OpenAI's APIs by their paths, for its client and for those that are built like it."""

import functools
import json
from collections.abc import Callable
from typing import Any

from opentelemetry_prism.instrumentation.clients import attempts, other_instrumentors, sending
from opentelemetry_prism.instrumentation.clients.reader import Json, Reader
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.openai.embeddings import EmbeddingsReader
from opentelemetry_prism.instrumentation.openai.responses import ResponsesReader
from opentelemetry_prism.instrumentation.patches import Step
from opentelemetry_prism.tracing import content

APIS: dict[str, type[Reader]] = {
    "/chat/completions": ChatReader,
    "/responses": ResponsesReader,
    "/embeddings": EmbeddingsReader,
}


def recogniser(library: str, provider_name: Callable[[type, str], str]) -> sending.Recogniser:
    """`provider_name` is given the client's class and the request's host."""
    # OpenLLMetry records no metrics for the Responses API.
    known = {
        api: other_instrumentors.for_library(library, openllmetry_measures=api is not ResponsesReader)
        for api in APIS.values()
    }

    def recognise(client: Any, options: Any, number: int) -> sending.Opener | None:
        # Azure puts the deployment before the path.
        api = APIS.get(options.url) or sending.api_at(options.url, APIS)
        if api is None:
            return None
        return functools.partial(begin, api, sending.body(options), client.__class__, number)

    def begin(api: type[Reader], body: Json, client: type, number: int, request: Any) -> Step | None:
        if body and content.enabled():
            body = json.loads(request.content)  # The app's own objects, as the library has serialised them.
        provider = provider_name(client, request.url.host)
        return attempts.begin(
            api, body, provider=provider, url=request.url, number=number, known_peers=known[api]
        )

    return recognise
