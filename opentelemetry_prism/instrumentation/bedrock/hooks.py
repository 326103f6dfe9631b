"""Where `botocore` is patched: below its retries, where it sends one request and parses the answer."""

from collections.abc import Callable
from typing import Any

from opentelemetry_prism.instrumentation.bedrock import calls, official, responses
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, MethodPatch, Patch, for_content
from opentelemetry_prism.tracing.retries import Retries


def _send(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    attempt = calls.begin(args, official.PEERS)
    if attempt is None:
        return wrapped(*args, **kwargs)
    try:
        with attempt.activate():
            outcome = wrapped(*args, **kwargs)
    except BaseException as error:
        attempt.end(error)
        raise
    responses.receive(attempt, outcome, args[1])
    return outcome


def _retrying(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    with Retries():
        return wrapped(*args, **kwargs)


FEATURES = (
    Feature(
        "Bedrock's model calls",
        (
            MethodPatch("botocore.client", "BaseClient._convert_to_request_dict", calls.note),
            MethodPatch("botocore.endpoint", "Endpoint._do_get_response", _send),
        ),
    ),
    Feature(None, for_content(Patch("botocore.endpoint", "Endpoint._send_request", _retrying))),
)
