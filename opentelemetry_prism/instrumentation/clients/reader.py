"""What each API's reader provides. Readers see plain JSON, of any shape: servers deviate."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from opentelemetry_prism import conventions as c
from opentelemetry_prism.tracing import values

Json = Mapping[str, Any]
Parameters = Mapping[str, tuple[str, Callable[[Any], object]]]

_NOTHING: Json = {}


class Usage(NamedTuple):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class Prompt(NamedTuple):
    messages: list[Json]
    system: list[Json] | None = None
    tools: list[Json] | None = None
    stop: list[str] | None = None


class Reader(ABC):
    """Gathers one response. It touches content only if `keeps_content` is true."""

    operation: ClassVar[str] = c.CHAT
    # Each request field that is metadata, with its attribute and the function that cleans its value.
    parameters: ClassVar[Parameters] = {}
    # The attributes of every request to this API.
    constants: ClassVar[Json] = {}

    model: Any = None
    id: Any = None
    error_type: str | None = None
    provider: str | None = None
    # The response's, once it has come.
    headers: Json = _NOTHING

    def __init__(self, keeps_content: bool) -> None:
        self.keeps_content = keeps_content
        self.attributes: dict[str, object] = {}
        # A word for each thing that is billed and has no count of ours.
        self._charges: set[str] = set()

    def request_attributes(self, request: Json) -> dict[str, object]:
        attributes, parameters = {}, self.parameters
        for field in filter(parameters.__contains__, request):
            key, clean = parameters[field]
            if (value := clean(request[field])) is not None:
                attributes[key] = value
        attributes.update(self.constants)
        return attributes

    @abstractmethod
    def read_body(self, body: Json) -> None: ...

    def read_event(self, event: Json) -> bool:
        """Returns whether the event carried output. Once one has, the answer no longer matters."""
        return False

    @abstractmethod
    def usage(self) -> Usage: ...

    def finish_reasons(self) -> list[str]:
        return []

    @abstractmethod
    def prompt(self, request: Json) -> Prompt: ...

    def reply(self) -> list[Json]:
        return []


def fields(value: object) -> Json:
    return value if isinstance(value, dict) else _NOTHING


def entries(value: object) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else ()


def real(value: object) -> float | None:
    return float(value) if isinstance(value, float) or integer(value) is not None else None  # type: ignore[arg-type]


def integer(value: object) -> int | None:
    return value if type(value) is int and abs(value) < 2**63 else None


def stop_sequences(given: object) -> list[str] | None:
    return [
        each for each in ([given] if isinstance(given, str) else entries(given)) if isinstance(each, str)
    ] or None


def output_type(output_format: object) -> str | None:
    kind = values.text(fields(output_format).get("type"))
    return "json" if kind in ("json_object", "json_schema") else kind


SAMPLING: Parameters = {
    "stream": (c.REQUEST_STREAM, lambda value: value is True or None),
    "max_tokens": (c.REQUEST_MAX_TOKENS, integer),
    "temperature": (c.REQUEST_TEMPERATURE, real),
    "top_p": (c.REQUEST_TOP_P, real),
    "top_k": (c.REQUEST_TOP_K, integer),
}
