"""The values in a request's query."""

import math
from contextlib import suppress
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from opentelemetry_prism.store.filters import NAMES
from opentelemetry_prism.timeline.moments import parse_moment


def number(request: Request, name: str) -> float | None:
    if not (given := request.query_params.get(name)):
        return None
    with suppress(ValueError):
        if math.isfinite(value := float(given)):
            return value
    raise HTTPException(400, f"{name} must be a number.")


def limit(request: Request, default: int, most: int) -> int:
    given = number(request, "limit")
    if given is not None and not 1 <= given <= most:
        raise HTTPException(400, f"limit is from 1 to {most}.")
    return int(given or default)


def filters(request: Request) -> dict[str, Any]:
    """Written as the flags are. An empty one is left out, since a form sends its blank fields."""
    query = request.query_params
    given: dict[str, Any] = {name: query.get(name) or None for name in ("last", *NAMES)}
    given["search"] = list(filter(None, query.getlist("search"))) or None
    return given | {"to": parse_moment(query.get("to") or "now"), "rating": number(request, "rating")}


def flag(request: Request, name: str) -> bool:
    return request.query_params.get(name, "false").lower() not in ("false", "0", "no", "off")
