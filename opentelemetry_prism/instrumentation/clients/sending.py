"""Joins the building of a request to its send, which sees only bytes.

What the request was built from saves parsing a long prompt again.
"""

import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from opentelemetry_prism.guard import report
from opentelemetry_prism.instrumentation.clients.reader import Json, Reader
from opentelemetry_prism.instrumentation.features import Hook, Undo, resolve, undo_all
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, MethodPatch, Patch, Step, around

# Begins the attempt, given the request as it is about to be sent.
Opener = Callable[[Any], Step | None]
# Given a client, a request's options and the attempt's number. It gives None unless that is a model call.
Recogniser = Callable[[Any, Any, int], Opener | None]
# Given httpx's client and a request that nothing has noted. It gives None unless that is its library's.
Claim = Callable[[Any, Any], Step | None]

# By request. One that is never sent takes its entry with it.
_built: dict[weakref.ref[Any], Opener] = {}


def body(options: Any) -> Json:
    given = options.json_data if isinstance(options.json_data, dict) else {}
    return {**given, **options.extra_json} if options.extra_json else given


def api_at(path: str, apis: Mapping[str, type[Reader]]) -> type[Reader] | None:
    return next((api for ending, api in apis.items() if path.endswith(ending)), None)


def noting(library: str, recognise: Recogniser) -> Patch:
    def note(wrapped: Callable[..., Any], client: Any, args: Arguments, kwargs: Keywords) -> Any:
        request = wrapped(*args, **kwargs)
        try:
            options, number = args[0] if args else kwargs["options"], kwargs.get("retries_taken", 0) + 1
            if request.method == "POST" and (opener := recognise(client, options, number)):
                _built[weakref.ref(request, _built.pop)] = opener
        except Exception as error:  # noqa: BLE001
            report("Reading a model client's request", error)
        return request

    return MethodPatch(f"{library}._base_client", "BaseClient._build_request", note)


def send(_: object, args: Arguments, kwargs: Keywords) -> Step | None:
    request = args[0] if args else kwargs.get("request")
    opener = _built.pop(weakref.ref(request), None)
    return opener and opener(request)


def through_httpx(library: str, recognise: Recogniser) -> list[tuple[Hook, ...]]:
    """The ways for a release with no method of its own around one attempt. Other requests pass untouched."""
    return [
        (noting(library, recognise), HttpxSend(f"{library}._base_client:{package}"))
        for package in ("httpx", "httpx2")
    ]


def _httpx_send(client: Any, args: Arguments, kwargs: Keywords) -> Step | None:
    request = args[0] if args else kwargs["request"]
    if opener := _built.pop(weakref.ref(request), None):
        return opener(request)
    for claim in dict.fromkeys(_claims):
        if step := claim(client, request):
            return step
    return None


_claims: list[Claim] = []
_users: Counter[str] = Counter()
_undo: dict[str, list[Undo]] = {}


@dataclass(frozen=True, slots=True)
class HttpxSend:
    """One patch serves all the libraries, so that they can be uninstrumented in any order."""

    imported_as: str
    claim: Claim | None = None

    def apply(self) -> Undo:
        package = resolve(self.imported_as).__name__
        if not _users[package]:
            patches = around(package, "Client.send", "AsyncClient.send", _httpx_send)
            _undo[package] = [patch.apply() for patch in patches]
        _users[package] += 1
        if self.claim:
            _claims.append(self.claim)

        def undo() -> None:
            if self.claim:
                _claims.remove(self.claim)
            _users[package] -= 1
            if not _users[package]:
                undo_all(_undo.pop(package))

        return undo
