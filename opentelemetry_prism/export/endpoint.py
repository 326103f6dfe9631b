"""The OTEL_EXPORTER_OTLP_* variables, resolved for one signal."""

import ipaddress
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit, urlunsplit

from opentelemetry_prism import settings
from opentelemetry_prism.backports import StrEnum
from opentelemetry_prism.guard import notice
from opentelemetry_prism.journal.cursor import Address, Role
from opentelemetry_prism.privacy.masking import register_secret

_CREDENTIAL_HEADER = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# Python's exporters read the timeout in seconds and the specification in milliseconds. From here up, only
# the specification's reading makes sense.
_MILLISECONDS_FROM = 500
# A far longer one overflows the clocks of sockets and of gRPC.
_MAX_TIMEOUT = 86_400


class Signal(StrEnum):
    TRACES = "traces"
    METRICS = "metrics"
    LOGS = "logs"


class Protocol(StrEnum):
    PROTOBUF = "http/protobuf"
    JSON = "http/json"
    GRPC = "grpc"


# The names in OTEL_*_EXPORTER that mean our OTLP export, and the protocol that each implies.
OTLP_EXPORTERS = {
    "otlp": None,
    "prism": None,
    "otlp_proto_http": Protocol.PROTOBUF,
    "otlp_proto_grpc": Protocol.GRPC,
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    """`timeout` is in seconds, and None means no limit."""

    signal: Signal
    protocol: Protocol
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    timeout: float | None
    compression: str | None
    certificate: str | None
    client_certificate: str | None
    client_key: str | None
    credential_provider: str | None
    allow_insecure: bool

    @property
    def name(self) -> str:
        """The URL without the parts that can hold credentials."""
        parts = urlsplit(self.url)
        return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))

    def address(self, destination_id: str | None, service_name: str) -> Address:
        identity: list[object] = [self.url, sorted(self.headers.items()), self.client_certificate]
        if self.credential_provider:
            identity += [self.credential_provider, service_name]
        return Address(Role.OTLP, self.name, json.dumps(destination_id or identity).encode())

    def would_expose_credentials(self, header_names: list[str], proxy: str | None = None) -> bool:
        if self.allow_insecure or urlsplit(self.url).scheme == "https":
            return False
        if _is_loopback(self.url) and (proxy is None or _is_loopback(proxy)):
            return False
        return self.has_credentials(header_names)

    def has_credentials(self, header_names: list[str]) -> bool:
        parts = urlsplit(self.url)
        query_names = re.findall("([^&=]+)=", unquote(parts.query))
        named = any(map(_CREDENTIAL_HEADER.search, header_names + query_names))
        return named or "@" in parts.netloc or self.credential_provider is not None


def exporter_names(signal: Signal) -> tuple[str, ...]:
    return settings.items(f"OTEL_{signal.upper()}_EXPORTER")


def export_was_asked_for(signal: Signal) -> bool:
    return bool(exporter_names(signal) or settings.text(_variable(signal, "ENDPOINT")))


def configured_endpoint(
    signal: Signal, base_url: str | None = None, headers: Mapping[str, str] | None = None
) -> Endpoint | None:
    """Where the user asked for this signal to go by OTLP, if anywhere."""
    names = [name.lower() for name in exporter_names(signal)]
    chosen = [OTLP_EXPORTERS[name] for name in names if name in OTLP_EXPORTERS]
    if not chosen and (names or not (base_url or settings.text(_variable(signal, "ENDPOINT")))):
        return None
    return resolve(signal, base_url=base_url, headers=headers, protocol=chosen[0] if chosen else None)


def resolve(
    signal: Signal,
    *,
    url: str | None = None,
    base_url: str | None = None,
    headers: Mapping[str, str] | None = None,
    protocol: Protocol | None = None,
) -> Endpoint | None:
    """Arguments win over variables. A malformed address gives None and a warning, never another address."""
    protocols = {item.value: item for item in Protocol}
    protocol = protocol or settings.choice(_variable(signal, "PROTOCOL"), protocols, Protocol.PROTOBUF)
    origin = "The endpoint argument" if url or base_url else _variable(signal, "ENDPOINT")
    if not (url or base_url):
        url = settings.text(f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT")
        base_url = settings.text("OTEL_EXPORTER_OTLP_ENDPOINT")
    if protocol is Protocol.GRPC:
        address = url or base_url or "http://localhost:4317"
        if "://" not in address:
            address = f"{'http' if settings.flag(_variable(signal, 'INSECURE')) else 'https'}://{address}"
    else:
        path, mark, query = (base_url or "http://localhost:4318").partition("?")
        address = url or f"{path.removesuffix('/')}/v1/{signal}{mark}{query}"
    if not _is_well_formed(address):
        notice(
            f"{origin} is not a URL of the form http://HOST:PORT or https://HOST, so nothing is sent there. "
            "Spans stay in the journal: correct it, then run `otel-prism flush --redirect`."
        )
        return None
    given = {name.lower(): value for name, value in (headers or {}).items()}
    headers = _headers(_variable(signal, "HEADERS")) | given
    _register_credentials(address, headers)
    timeout = settings.number(_variable(signal, "TIMEOUT"), 10)
    compressions = {"none": None, "gzip": "gzip", "deflate": "deflate"}
    provider = f"OTEL_PYTHON_EXPORTER_OTLP_{'GRPC' if protocol is Protocol.GRPC else 'HTTP'}"
    return Endpoint(
        signal=signal,
        protocol=protocol,
        url=address,
        headers=headers,
        timeout=min(timeout / 1000 if timeout >= _MILLISECONDS_FROM else timeout, _MAX_TIMEOUT) or None,
        compression=settings.choice(_variable(signal, "COMPRESSION"), compressions, "none"),
        certificate=settings.text(_variable(signal, "CERTIFICATE")),
        client_certificate=settings.text(_variable(signal, "CLIENT_CERTIFICATE")),
        client_key=settings.text(_variable(signal, "CLIENT_KEY")),
        # Here the general variable wins, as it does for the stock exporter.
        credential_provider=settings.text(f"{provider}_CREDENTIAL_PROVIDER")
        or settings.text(f"{provider}_{signal.upper()}_CREDENTIAL_PROVIDER"),
        allow_insecure=settings.load().allow_insecure_http,
    )


def _variable(signal: Signal, suffix: str) -> str:
    return settings.first_set(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{suffix}", f"OTEL_EXPORTER_OTLP_{suffix}")


def _headers(variable: str) -> dict[str, str]:
    """Not the SDK's parser, which writes a malformed entry, secret and all, to the log."""
    headers = {}
    for number, entry in enumerate(settings.items(variable), 1):
        name, equals, value = (unquote(part).strip() for part in entry.partition("="))
        if equals and _HEADER_NAME.fullmatch(name) and value.isprintable():
            headers[name.lower()] = value
        else:
            notice(f"Entry {number} of {variable} is not of the form name=value, and is left out.")
    return headers


def _register_credentials(url: str, headers: Mapping[str, str]) -> None:
    """A backend can quote them in a message that we log."""
    parts = urlsplit(url)
    if parts.password:
        register_secret(unquote(parts.password))
    for name, value in (*headers.items(), *parse_qsl(parts.query)):
        if _CREDENTIAL_HEADER.search(name):
            register_secret(value)


def _is_well_formed(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and " " not in parts.netloc.rpartition("@")[2]
        # urllib3 ends the host at a backslash, and so would connect to another host than the one we check.
        unambiguous = "\\" not in parts.netloc
        return parts.scheme in ("http", "https") and has_host and unambiguous and parts.port != 0
    except ValueError:
        return False


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
