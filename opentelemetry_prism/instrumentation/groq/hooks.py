"""Where the `groq` client is patched. It is built like `openai`'s, and speaks the same API."""

from opentelemetry_prism.instrumentation.clients import reading, sending
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.openai.apis import recogniser

FEATURES = (
    Feature("model calls", *sending.through_httpx("groq", recogniser("groq", lambda *_: "groq"))),
    *reading.features("groq"),
)
