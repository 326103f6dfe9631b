"""Finds another instrumentation that is tracing the current call, so that the call counts once.

The others wrap a client further out than we do, so their span has begun before we are reached. We give way.
"""

import sys
from collections.abc import Mapping
from types import FrameType
from typing import NamedTuple

from opentelemetry.context import Context

from opentelemetry_prism import conventions as c

# A peer's wrapper is a few frames above the library's own, which are about ten.
_MAX_FRAMES = 48


class Peer(NamedTuple):
    name: str
    records_metrics: bool


def for_library(library: str, *, openllmetry_measures: bool = True) -> dict[str, Peer]:
    """The known instrumentations of a client library, by package."""
    packages = {
        f"opentelemetry.instrumentation.genai.{library}": True,
        f"opentelemetry.instrumentation.{library}_v2": True,
        f"opentelemetry.instrumentation.{library}": openllmetry_measures,
        f"openinference.instrumentation.{library}": False,
    }
    return {package: Peer(package, metrics) for package, metrics in packages.items()}


_OFFICIAL = Peer("opentelemetry-util-genai", records_metrics=True)
# Set while an instrumentation built on that package has a call open, be it a client's or a framework's.
_OFFICIAL_KEYS = {
    c.CHAT: "opentelemetry.genai.client.inference.context",
    c.GENERATE_CONTENT: "opentelemetry.genai.client.inference.context",
    c.EMBEDDINGS: "opentelemetry.genai.client.embedding.context",
}


def find(known: Mapping[str, Peer], operation: str, context: Context) -> Peer | None:
    """The stack tells what a patch cannot: whether this very call came through a peer's wrapper."""
    found = None
    if loaded := tuple(filter(sys.modules.__contains__, known)):
        frame: FrameType | None = sys._getframe(1)
        for _ in range(_MAX_FRAMES):
            if frame is None:
                break
            module = frame.f_globals.get("__name__") or ""
            if module.startswith(loaded):
                found = known[next(filter(module.startswith, loaded))]
                if found.records_metrics:
                    return found
            frame = frame.f_back
    return _OFFICIAL if context.get(_OFFICIAL_KEYS[operation]) is not None else found
