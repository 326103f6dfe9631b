"""Where the `anthropic` client is patched."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.anthropic.messages import MessagesReader
from opentelemetry_prism.instrumentation.clients import attempts, peers, reading
from opentelemetry_prism.instrumentation.clients.reader import fields
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step, around

_CLIENT = "anthropic._base_client"
_PEERS = peers.for_library("anthropic")
_ITSELF = peers.Peer("An anthropic client with a tracer_provider of its own", records_metrics=False)
_CHOOSING = Guard("Reading an anthropic client's tracing options")


def _own_tracer(wrapped: Callable[..., Any], _: None, args: Arguments, kwargs: Keywords) -> Any:
    """The library traces itself as soon as there is a global provider, and adds headers to its requests.

    Neither is the app's doing, so both stop. A client that was handed a provider keeps them.
    """
    with _CHOOSING:
        if args[0]._open_telemetry.get("tracer_provider") is None:
            return None
    return wrapped(*args, **kwargs)


def _send(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    # These options are from before Bedrock and Vertex move the model into the path.
    options = args[0] if args else kwargs["options"]
    if options.method.lower() != "post" or not options.url.partition("?")[0].endswith("/v1/messages"):
        return None
    return attempts.begin(
        MessagesReader,
        fields(options.json_data),
        provider=client._gen_ai_provider_name,
        url=client.base_url,
        number=kwargs.get("retries_taken", 0) + 1,
        known_peers=_PEERS,
        peer=None if kwargs.get("call") is None else _ITSELF,
    )


PATCHES = (
    Patch(_CLIENT, "BaseClient._tracer", _own_tracer),
    *around(_CLIENT, "SyncAPIClient._attempt_request", "AsyncAPIClient._attempt_request", _send),
)
FEATURES = (Feature("its calls", PATCHES), *reading.features("anthropic"))
