"""The request id and the rate limits in a provider's response headers."""

import re
import time
from collections.abc import Callable, Iterable

from opentelemetry_prism import conventions as c
from opentelemetry_prism.backports import parse_datetime
from opentelemetry_prism.tracing import values

_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "": 1}
_TERM = re.compile(r"(\d{1,12}(?:\.\d{1,12})?)(ms|[hms]|$)")


def _remainder(text: str) -> int | None:
    return values.count(int(text))


def _duration(text: str) -> float | None:
    """OpenAI writes "6m0s" or "20ms", and Azure a bare number of seconds."""
    terms = _TERM.findall(text)
    if not terms or "".join(number + unit for number, unit in terms) != text:
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in terms)


def _time_until(text: str) -> float | None:
    moment = parse_datetime(text)
    return max(moment.timestamp() - time.time(), 0.0) if moment.tzinfo else None


_HEADERS: dict[bytes, tuple[str, Callable[[str], object]]] = {
    b"x-request-id": (c.REQUEST_ID, values.text),
    b"request-id": (c.REQUEST_ID, values.text),
    b"x-amzn-requestid": (c.REQUEST_ID, values.text),
    b"x-ratelimit-remaining-requests": (c.RATE_LIMIT_REQUESTS_REMAINING, _remainder),
    b"x-ratelimit-remaining-tokens": (c.RATE_LIMIT_TOKENS_REMAINING, _remainder),
    b"x-ratelimit-reset-requests": (c.RATE_LIMIT_REQUESTS_RESET, _duration),
    b"x-ratelimit-reset-tokens": (c.RATE_LIMIT_TOKENS_RESET, _duration),
    b"anthropic-ratelimit-requests-remaining": (c.RATE_LIMIT_REQUESTS_REMAINING, _remainder),
    b"anthropic-ratelimit-tokens-remaining": (c.RATE_LIMIT_TOKENS_REMAINING, _remainder),
    b"anthropic-ratelimit-requests-reset": (c.RATE_LIMIT_REQUESTS_RESET, _time_until),
    b"anthropic-ratelimit-tokens-reset": (c.RATE_LIMIT_TOKENS_RESET, _time_until),
}


def attributes(headers: Iterable[tuple[bytes, bytes]]) -> dict[str, object]:
    """One pass over the raw headers, since each lookup by name in httpx is a pass of its own."""
    found = {}
    for name, value in headers:
        if entry := _HEADERS.get(name.lower()):
            try:
                if (read := entry[1](value.decode("latin-1"))) is not None:
                    found[entry[0]] = read
            except ValueError:
                continue
    return found
