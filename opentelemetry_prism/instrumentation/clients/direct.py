"""For a library that calls httpx directly, with no method of its own around one attempt or one event.

Such a library tells its requests from all others in a `Claim`, and the rest is read from the wire.
"""

import json
from collections.abc import Callable, Mapping
from types import TracebackType
from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.clients import attempts, other_instrumentors, sending
from opentelemetry_prism.instrumentation.clients.lines import TappedBody
from opentelemetry_prism.instrumentation.clients.reader import Reader, fields
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch, Step
from opentelemetry_prism.privacy import failed_errors

_READING = Guard("Reading a model's response")


def begin(
    request: Any,
    apis: Mapping[str, type[Reader]],
    provider: str,
    known_peers: Mapping[str, other_instrumentors.Peer],
    peer: other_instrumentors.Peer | None = None,
) -> Step | None:
    """`apis` are by how the path ends. Attempts are numbered only inside a `Retries` block."""
    api = sending.api_at(request.url.path, apis) if request.method == "POST" else None
    if api is None:
        return None
    body = fields(json.loads(request.content))
    step = attempts.begin(
        api, body, provider=provider, url=request.url, number=1, known_peers=known_peers, peer=peer
    )
    return step and _Sending(step, request)


class _Sending:
    __slots__ = ("_request", "_step", "_url")

    def __init__(self, step: attempts.Sending, request: Any) -> None:
        self._step, self._request, self._url = step, request, request.url

    def __enter__(self) -> Callable[[Any], object]:
        self._step.__enter__()
        return self._receive

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._note_address()
        self._step.__exit__(kind, error, trace)

    def _receive(self, response: Any) -> None:
        attempt = self._step.attempt
        self._note_address()
        with _READING:
            attempt.receive(response, TappedBody)
            if attempt.is_awaited and (encoding := response.headers.get("content-encoding")):
                twin = type(response)(200, headers={"content-encoding": encoding}, stream=response.stream)
                response.stream._self_decoder = twin._get_content_decoder()

    def _note_address(self) -> None:
        """One of httpx's event hooks may have sent the request elsewhere."""
        with _READING:
            if (url := self._request.url) is not self._url:
                port = url.port or attempts.DEFAULT_PORTS.get(url.scheme)
                self._step.attempt.set_attributes({c.SERVER_ADDRESS: url.host, c.SERVER_PORT: port})


def raising(module: str, error_class: str) -> Feature:
    """The library words a failure after its span has ended, and the filter must know that text too."""
    return Feature(None, [Patch(module, f"{error_class}.__init__", _note_error)])


def _note_error(wrapped: Callable[..., None], error: Any, args: Arguments, kwargs: Keywords) -> None:
    wrapped(*args, **kwargs)
    with _READING:
        failed_errors.add(error)
