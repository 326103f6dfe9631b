"""Leaves `opentelemetry-instrumentation-botocore` its AWS span for a Bedrock call, without the GenAI part.

We give way to other peers. This one has no switch for Bedrock alone, leaves cached tokens out of the input,
and estimates the counts of some models from the length of their text.
"""

from opentelemetry_prism.instrumentation.clients import other_instrumentors
from opentelemetry_prism.instrumentation.features import Feature, Undo, resolve

_PACKAGE = "opentelemetry.instrumentation.botocore"
_SERVICE = "bedrock-runtime"

# Those that may trace a call of botocore's. A release whose table we cannot find stays among them.
PEERS = {
    **other_instrumentors.for_library("bedrock"),
    _PACKAGE: other_instrumentors.Peer(_PACKAGE, records_metrics=True),
}


class _WithoutBedrock:
    def __init__(self, table: str) -> None:
        self._table = table

    def apply(self) -> Undo:
        extensions = getattr(resolve(f"{_PACKAGE}.extensions"), self._table)
        if _SERVICE not in extensions:
            raise AttributeError(_SERVICE)
        loader, peer = extensions.pop(_SERVICE), PEERS.pop(_PACKAGE)

        def undo() -> None:
            extensions[_SERVICE], PEERS[_PACKAGE] = loader, peer

        return undo


FEATURES = (Feature(None, [_WithoutBedrock("_BOTOCORE_EXTENSIONS")], [_WithoutBedrock("_KNOWN_EXTENSIONS")]),)
