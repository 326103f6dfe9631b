"""The credential providers that the stock exporters also load."""

from importlib.metadata import entry_points
from typing import TypeVar

from opentelemetry_prism.export.transports.interface import SetupError
from opentelemetry_prism.guard import Guard

T = TypeVar("T")

_GROUP = "opentelemetry_otlp_credential_provider"


def from_provider(name: str, kind: type[T]) -> T:
    for entry_point in entry_points(group=_GROUP, name=name):
        with Guard("The credential provider"):
            if isinstance(credentials := entry_point.load()(), kind):
                return credentials
        raise SetupError(f"the credential provider {name!r} did not return a {kind.__name__}")
    raise SetupError(f"no credential provider named {name!r} is installed (entry point group {_GROUP})")
