"""Where the `anthropic` client is patched."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.anthropic.messages import MessagesReader
from opentelemetry_prism.instrumentation.arguments import is_a
from opentelemetry_prism.instrumentation.clients import attempts, other_instrumentors, reading, sending
from opentelemetry_prism.instrumentation.clients.reader import Json
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.openai.providers import provider_name
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step, around

_CLIENT = "anthropic._base_client"
_PEERS = other_instrumentors.for_library("anthropic")
_ITSELF = other_instrumentors.Peer(
    "An anthropic client with a tracer_provider of its own", records_metrics=False
)
_CHOOSING = Guard("Reading an anthropic client's tracing options")
_BEDROCK_PATH = re.compile(r"/model/(.+)/invoke(-with-response-stream)?$")
_VERTEX_PATH = re.compile(r"/publishers/anthropic/models/(?!count-tokens:)(.+):(?:raw|(stream)Raw)Predict$")
# By what a host is to the `openai` client. On Azure, Claude is Foundry's under each of a resource's names.
_CLOUDS = {
    "aws.bedrock": "aws.bedrock",
    "gcp.vertex_ai": "gcp.vertex_ai",
    "azure.ai.openai": "azure.ai.inference",
    "azure.ai.inference": "azure.ai.inference",
}


def _own_tracer(wrapped: Callable[..., Any], _: None, args: Arguments, kwargs: Keywords) -> Any:
    """The library traces itself as soon as there is a global provider, and adds headers to its requests.

    Neither is the app's doing, so both stop. A client that was handed a provider keeps them.
    """
    with _CHOOSING:
        if args[0]._open_telemetry.get("tracer_provider") is None:
            return None
    return wrapped(*args, **kwargs)


def _request(options: Any) -> Json | None:
    """The request as the app wrote it, if it is for a message."""
    if options.method.lower() != "post":
        return None
    path = options.url.partition("?")[0]
    if path.endswith("/v1/messages"):
        return sending.body(options)
    # Once a request is built, these two have moved the model into the path.
    moved = _BEDROCK_PATH.search(path) or _VERTEX_PATH.search(path)
    if moved and "messages" in (body := sending.body(options)):
        return {**body, "model": unquote(moved[1]), "stream": bool(moved[2])}
    return None


def _provider(client: Any) -> str:
    if is_a(client, "BaseBedrockClient", "BaseMantleClient"):
        return "aws.bedrock"
    if is_a(client, "BaseVertexClient"):
        return "gcp.vertex_ai"
    if is_a(client, "BaseFoundryClient"):
        return "azure.ai.inference"
    return _CLOUDS.get(provider_name(client.__class__, client.base_url.host), "anthropic")


def _begin(
    client: Any, request: Json, number: int, peer: other_instrumentors.Peer | None = None
) -> Step | None:
    return attempts.begin(
        MessagesReader,
        request,
        provider=_provider(client),
        url=client.base_url,
        number=number,
        known_peers=_PEERS,
        peer=peer,
    )


def _attempt(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    request = _request(args[0] if args else kwargs["options"])
    if request is None:
        return None
    peer = None if kwargs.get("call") is None else _ITSELF
    return _begin(client, request, kwargs.get("retries_taken", 0) + 1, peer)


def _recognise(client: Any, options: Any, number: int) -> sending.Opener | None:
    request = _request(options)
    return None if request is None else lambda _: _begin(client, request, number)


FEATURES = (
    Feature(
        "model calls",
        around(_CLIENT, "SyncAPIClient._attempt_request", "AsyncAPIClient._attempt_request", _attempt),
        *sending.through_httpx("anthropic", _recognise),
    ),
    Feature(None, [Patch(_CLIENT, "BaseClient._tracer", _own_tracer)]),
    *reading.features("anthropic"),
)
