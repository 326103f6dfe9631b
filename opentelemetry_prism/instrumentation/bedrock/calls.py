"""Tells Bedrock's model calls from all other AWS requests, and begins their attempts."""

import json
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.bedrock import invoke
from opentelemetry_prism.instrumentation.bedrock.billing import without_account
from opentelemetry_prism.instrumentation.bedrock.converse import ConverseReader
from opentelemetry_prism.instrumentation.clients import attempts, other_instrumentors
from opentelemetry_prism.instrumentation.clients.attempts import Attempt
from opentelemetry_prism.instrumentation.clients.reader import Json, Reader, fields
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords

_OPERATIONS = frozenset(("Converse", "ConverseStream", "InvokeModel", "InvokeModelWithResponseStream"))
# In the context that botocore keeps for each call, and passes to all its attempts.
_KEY = "opentelemetry_prism"
_NOTING = Guard("Reading a Bedrock request")


class _Call:
    """Not a tuple, whose text would put the prompt into botocore's debug log once more."""

    __slots__ = ("api", "attempts", "request")

    def __init__(self, api: type[Reader], request: Json) -> None:
        self.api, self.request, self.attempts = api, request, 0


def note(wrapped: Callable[..., Any], _: object, args: Arguments, kwargs: Keywords) -> Any:
    """Keeps a call's parameters for its attempts, which see only bytes."""
    with _NOTING:
        operation = kwargs["operation_model"] if "operation_model" in kwargs else args[1]
        if operation.name in _OPERATIONS and operation.service_model.service_name == "bedrock-runtime":
            kwargs["context"][_KEY] = _call(operation.name, kwargs["api_params"])
    return wrapped(*args, **kwargs)


def _call(operation: str, given: Json) -> _Call | None:
    model = without_account(given.get("modelId")) or ""
    known = {"model": model, "stream": operation.endswith("Stream")}
    if operation.startswith("Converse"):
        return _Call(ConverseReader, {**given, **known})
    body = _parsed(given.get("body"))
    if (api := invoke.reader_for(model, body)) is None:
        return None
    return _Call(api, {**body, **known, "guardrailConfig": given.get("guardrailIdentifier")})


def _parsed(body: object) -> Json:
    """A body that is a file is the library's to read."""
    try:
        return fields(json.loads(body)) if isinstance(body, str | bytes | bytearray) else {}
    except (ValueError, RecursionError):
        return {}


@guarded("Tracing a Bedrock call")
def begin(arguments: Arguments, known_peers: Mapping[str, other_instrumentors.Peer]) -> Attempt | None:
    """Given the arguments of an endpoint's `_do_get_response`."""
    call = arguments[2].get(_KEY)
    if call is None:
        return None
    call.attempts += 1
    url = urlsplit(arguments[0].url)
    sending = attempts.begin(
        call.api,
        call.request,
        provider="aws.bedrock",
        url=SimpleNamespace(host=url.hostname, port=url.port, scheme=url.scheme),
        number=call.attempts,
        known_peers=known_peers,
    )
    return None if sending is None else sending.attempt
