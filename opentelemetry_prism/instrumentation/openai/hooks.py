"""Where the `openai` client is patched."""

from opentelemetry_prism.instrumentation.clients import reading, sending
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.openai.apis import recogniser
from opentelemetry_prism.instrumentation.openai.providers import provider_name
from opentelemetry_prism.instrumentation.patches import around, as_method

_recognise = recogniser("openai", provider_name)
# Not the base class's: workload identity bypasses that, and a provider may replace its response.
_send, _send_async = around(
    "openai._client", "OpenAI._send_request", "AsyncOpenAI._send_request", sending.send
)

FEATURES = (
    Feature(
        "model calls",
        (sending.noting("openai", _recognise), as_method(_send), _send_async),
        *sending.through_httpx("openai", _recognise),
    ),
    *reading.features("openai"),
)
