"""Where `aiobotocore` is patched. It overrides the same methods of botocore's with coroutines."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism.instrumentation.bedrock import calls, responses
from opentelemetry_prism.instrumentation.clients import other_instrumentors
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, for_content
from opentelemetry_prism.tracing.retries import Retries

# The official instrumentation of aiobotocore records nothing of a model call.
_PEERS = other_instrumentors.for_library("bedrock")


async def _send(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    attempt = calls.begin(args, _PEERS)
    if attempt is None:
        return await wrapped(*args, **kwargs)
    try:
        with attempt.activate():
            outcome = await wrapped(*args, **kwargs)
    except BaseException as error:
        attempt.end(error)
        raise
    responses.receive(attempt, outcome, args[1])
    return outcome


async def _retrying(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    with Retries():
        return await wrapped(*args, **kwargs)


FEATURES = (
    Feature(
        "Bedrock's model calls",
        (
            Patch("aiobotocore.client", "AioBaseClient._convert_to_request_dict", calls.note),
            Patch("aiobotocore.endpoint", "AioEndpoint._do_get_response", _send),
        ),
    ),
    Feature(None, for_content(Patch("aiobotocore.endpoint", "AioEndpoint._send_request", _retrying))),
)
