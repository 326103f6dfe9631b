"""An endpoint's settings in gRPC's form. Each is checked here: gRPC's own checks can abort the process."""

import os
import re
import ssl
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from opentelemetry_prism.export import retry_policy
from opentelemetry_prism.export.endpoint import Endpoint
from opentelemetry_prism.export.transports.interface import SetupError
from opentelemetry_prism.guard import notice

_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+(%[\w.-]+)?", re.ASCII)
_NAME = re.compile("[0-9a-z_.-]+")
_VALUE = re.compile("[ -~]*")
_RESERVED = re.compile("grpc-.*|te|content-(type|length)|connection|transfer-encoding|lb-cost-bin")
_CERTIFICATE = re.compile(rb"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----.*?-----END \1-----", re.DOTALL)
_KEY = re.compile(rb"-----BEGIN ([A-Z ]*PRIVATE KEY)-----.*?-----END \1-----", re.DOTALL)


def target(endpoint: Endpoint) -> str:
    """With the resolver's name, or a host called `unix` or `xds` would choose another."""
    parts = urlsplit(endpoint.url)
    if not (host := _host(parts)):
        raise SetupError(f"the endpoint's host is malformed. {retry_policy.CHECK_ENDPOINT}")
    return f"dns:///{host}:{parts.port or 443}"


def proxy() -> SplitResult | None:
    """The one that gRPC would choose, unless it is of a form that gRPC cannot use."""
    names = [name for name in ("grpc_proxy", "https_proxy", "http_proxy") if name in os.environ]
    if not names or not (url := os.environ[names[0]]):
        return None
    try:
        parts = urlsplit(url)
        if url.startswith("http://") and _host(parts) and parts.port != 0 and url.count("@") < 2:
            return parts
    except ValueError:
        pass
    notice(f"{names[0]} is not of the form http://HOST:PORT, so gRPC connects without a proxy.")
    return None


def metadata(endpoint: Endpoint) -> tuple[tuple[str, str | bytes], ...]:
    entries: list[tuple[str, str | bytes]] = []
    for name, value in endpoint.headers.items():
        if not (_NAME.fullmatch(name) and isinstance(value, str) and _VALUE.fullmatch(value)):
            raise SetupError("a header is not valid gRPC metadata. Check OTEL_EXPORTER_OTLP_HEADERS")
        if _RESERVED.fullmatch(name):
            notice(f"The header {name} is gRPC's own, and is left out. Check OTEL_EXPORTER_OTLP_HEADERS.")
        else:
            entries.append((name, value.encode() if name.endswith("-bin") else value))
    return tuple(entries)


def authorities(endpoint: Endpoint) -> bytes | None:
    if not (path := endpoint.certificate):
        return None
    if certificates := _blocks(_CERTIFICATE, path):
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        except OSError:
            pass
        else:
            return certificates
    raise SetupError(f"{path} holds no valid PEM certificate. Check OTEL_EXPORTER_OTLP_CERTIFICATE")


def key_and_chain(endpoint: Endpoint) -> tuple[bytes, bytes] | tuple[None, None]:
    """Either file may hold both. A key with no certificate is of no use, and is ignored as over HTTP."""
    chain_path = endpoint.client_certificate or endpoint.client_key
    if not chain_path:
        return None, None
    key_path = endpoint.client_key or chain_path
    key, chain = _blocks(_KEY, key_path), _blocks(_CERTIFICATE, chain_path)
    if not (chain or endpoint.client_certificate):
        return None, None
    if key and chain:
        try:
            # With no password, OpenSSL would ask for one at the terminal.
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(chain_path, key_path, password="")
        except OSError:
            pass
        else:
            return key, chain
    raise SetupError(
        "the client certificate needs its own unencrypted key, both in PEM. Check "
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY"
    )


def _host(parts: SplitResult) -> str | None:
    try:
        host = (parts.hostname or "").encode("idna").decode()
    except UnicodeError:
        return None
    if not _HOST.fullmatch(host):
        return None
    return f"[{host}]" if ":" in host else host


def _blocks(kind: re.Pattern[bytes], path: str) -> bytes:
    try:
        return b"".join(block[0] + b"\n" for block in kind.finditer(Path(path).read_bytes()))
    except OSError as error:
        raise SetupError(f"the certificate file {path} cannot be read") from error
