"""Sending metrics and logs, which are not journalled: a few tries, and few words."""

import random
import time

from opentelemetry.instrumentation.utils import suppress_instrumentation

from opentelemetry_prism.export.batch_sender import notice_partial_success
from opentelemetry_prism.export.endpoint import Endpoint
from opentelemetry_prism.export.retry_policy import Answer, ExportError, Verdict, backoff
from opentelemetry_prism.export.transports.otlp import OtlpTransport
from opentelemetry_prism.guard import notice, tell_listeners

_ATTEMPTS = 3
_MAX_RETRY_WAIT = 5.0
_UNSUPPORTED_PAUSE = 3600.0


class BestEffortSender:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._transport = OtlpTransport(endpoint)
        self._random = random.Random()
        self._paused_until = 0.0

    @property
    def paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def send(self, body: bytes) -> bool:
        for attempt in range(1, _ATTEMPTS + 1):
            with suppress_instrumentation():
                answer = self._transport.send(body, 1)
            wait = backoff(answer, attempt, self._random.random())
            if answer.verdict is not Verdict.RETRY or attempt == _ATTEMPTS or wait > _MAX_RETRY_WAIT:
                break
            time.sleep(wait)
        self._tell(answer)
        return answer.verdict is Verdict.ACCEPTED

    def close(self) -> None:
        self._transport.close()

    def _tell(self, answer: Answer) -> None:
        name, signal = self._endpoint.name, self._endpoint.signal
        if answer.verdict is Verdict.ACCEPTED:
            if answer.rejected or answer.cause:
                notice_partial_success(name, answer, f"items of {signal}")
        elif answer.verdict is Verdict.UNSUPPORTED:
            self._paused_until = time.monotonic() + _UNSUPPORTED_PAUSE
            notice(
                f"{name} does not take {signal}, so they are not sent. Traces are not affected. "
                f"OTEL_{signal.upper()}_EXPORTER=none silences this."
            )
        else:
            self._paused_until = time.monotonic() + answer.retry_after
            message = f"Cannot deliver {signal} to {name}: {answer.cause}."
            tell_listeners(ExportError(message))
            # An outage has its one warning from the span sender.
            if answer.verdict is not Verdict.RETRY:
                notice(message)
