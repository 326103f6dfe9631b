"""OTLP over HTTP."""

import functools
import gzip
import logging
import math
import time
import zlib
from collections.abc import Callable
from typing import Any

import requests
from requests.utils import select_proxy

from opentelemetry_prism.export import retry_policy
from opentelemetry_prism.export.endpoint import Endpoint, Protocol
from opentelemetry_prism.export.otlp_json import to_json
from opentelemetry_prism.export.responses import read_retry_after, read_success
from opentelemetry_prism.export.retry_policy import Answer, Verdict, from_http_status
from opentelemetry_prism.export.transports.credentials import from_provider
from opentelemetry_prism.export.transports.interface import SetupError
from opentelemetry_prism.export.transports.sockets import check_sockets_of
from opentelemetry_prism.variables import ContextVar
from opentelemetry_prism.version import __version__

_MAX_REPLY_BYTES = 4 << 20
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": functools.partial(gzip.compress, compresslevel=3),
    "deflate": zlib.compress,
}

# urllib3 logs each request's URL, query included. The app's own requests are logged as before.
_sending = ContextVar("prism_sending", default=False)
for _logger in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_logger).addFilter(lambda record: not _sending.get())


class HttpConnection:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        provider = endpoint.credential_provider
        self._session = from_provider(provider, requests.Session) if provider else requests.Session()
        check_sockets_of(self._session)
        media_type = "application/json" if endpoint.protocol is Protocol.JSON else "application/x-protobuf"
        self._headers = {"user-agent": f"opentelemetry-prism/{__version__}", **endpoint.headers}
        self._headers["content-type"] = media_type
        if endpoint.compression:
            self._headers["content-encoding"] = endpoint.compression
        certificate, key = endpoint.client_certificate, endpoint.client_key
        self._certificate = (certificate, key) if certificate and key else certificate
        options = self._session.merge_environment_settings(endpoint.url, {}, None, None, None)
        self._proxies, self._bundle = options["proxies"], options["verify"]
        # With no provider every request is the same but for its body, and preparing one costs half a
        # millisecond. It also shows the credentials that requests adds by itself, as from ~/.netrc.
        self._template = None if provider else _prepare(self._session, endpoint.url, self._headers)
        self._insecure = endpoint.would_expose_credentials(
            list(self._template.headers if self._template else ()), select_proxy(endpoint.url, self._proxies)
        )

    def post(self, body: bytes, timeout: float | None) -> Answer:
        endpoint = self._endpoint
        if self._insecure:
            return retry_policy.INSECURE
        if endpoint.protocol is Protocol.JSON:
            body = to_json(body, endpoint.signal)
        if endpoint.compression:
            body = _COMPRESSORS[endpoint.compression](body)
        token = _sending.set(True)
        try:
            with self._request(body, timeout) as response:
                return _read(response, time.monotonic() + (timeout or math.inf))
        except (OSError, ValueError) as error:
            return _from_error(error)
        finally:
            _sending.reset(token)

    def _request(self, body: bytes, timeout: float | None) -> requests.Response:
        options: dict[str, Any] = {
            "timeout": timeout,
            "verify": self._endpoint.certificate or self._bundle,
            "cert": self._certificate,
            "allow_redirects": False,
            "stream": True,
        }
        if self._template is None:
            # A provider's session may sign or refresh in its own `request` method.
            return self._session.request(
                "POST", self._endpoint.url, data=body, headers=self._headers, **options
            )
        request = self._template.copy()
        request.prepare_body(body, None)
        return self._session.send(request, proxies=self._proxies, **options)

    def close(self) -> None:
        self._session.close()


def _prepare(session: requests.Session, url: str, headers: dict[str, str]) -> requests.PreparedRequest:
    try:
        return session.prepare_request(requests.Request("POST", url, headers))
    except ValueError as error:
        raise SetupError(_from_error(error).cause) from None


def _read(response: requests.Response, deadline: float) -> Answer:
    body = b""
    for chunk in response.iter_content(65536):
        body += chunk
        if len(body) > _MAX_REPLY_BYTES or time.monotonic() > deadline:
            break
    if 200 <= response.status_code < 300:
        return read_success(body, response.headers.get("content-type", ""))
    retry_after = read_retry_after(response.headers.get("retry-after"), time.time())
    return from_http_status(response.status_code, retry_after)


def _from_error(error: Exception) -> Answer:
    """The error's own text is never used: it can quote the URL or a header."""
    if isinstance(error, requests.ReadTimeout):
        return Answer(Verdict.RETRY, "no answer in time", timed_out=True)
    if isinstance(error, requests.exceptions.SSLError):
        return retry_policy.TLS_FAILED
    if isinstance(error, requests.exceptions.ProxyError):
        return retry_policy.PROXY_FAILED
    if isinstance(error, ValueError):
        return Answer(
            Verdict.HOLD, f"the endpoint, a header or the proxy is malformed ({type(error).__name__})"
        )
    if isinstance(error, requests.RequestException):
        return retry_policy.CONNECTION_FAILED
    return Answer(Verdict.HOLD, "a certificate file cannot be read. Check the OTEL_EXPORTER_OTLP_* variables")
