"""What chat completions and Responses have in common."""

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients.reader import (
    SAMPLING,
    Json,
    Parameters,
    Reader,
    Usage,
    fields,
)
from opentelemetry_prism.instrumentation.openai import failures, usage
from opentelemetry_prism.tracing.values import text

PARAMETERS: Parameters = {
    **SAMPLING,
    "service_tier": (c.OPENAI_REQUEST_SERVICE_TIER, lambda tier: None if tier == "auto" else text(tier)),
}


class GenerationReader(Reader):
    _usage: object = None

    def usage(self) -> Usage:
        counts = fields(self._usage)
        totals = usage.read(
            counts,
            self.attributes,
            self._charges,
            is_xai_chat=self.provider == "x_ai" and "completion_tokens" in counts,
            is_gemini=self.provider == "gcp.gemini" or "gemini" in (text(self.model) or ""),
        )
        if not usage.COST_FIELDS.isdisjoint(counts):
            self.attributes.update(usage.charge(counts, self.headers))
        if self._charges:
            self.attributes[c.OTHER_CHARGES] = tuple(sorted(self._charges))
        return totals

    def _read_envelope(self, body: Json) -> None:
        self.id = body.get("id") or self.id
        self.model = body.get("model") or self.model
        tier = body.get("service_tier")
        if counts := body.get("usage"):
            self._usage = counts
            tier = tier or fields(counts).get("service_tier")  # Mistral
        elif "x_groq" in body:
            self._usage = fields(body["x_groq"]).get("usage") or self._usage
        if tier and (tier := text(tier)):
            self.attributes[c.OPENAI_RESPONSE_SERVICE_TIER] = tier
            # `auto` only repeats the request, before the provider has chosen.
            self.attributes[c.SERVICE_TIER] = None if tier == "auto" else tier.lower()
        if fingerprint := text(body.get("system_fingerprint")):
            self.attributes[c.OPENAI_SYSTEM_FINGERPRINT] = fingerprint
        self.error_type = self.error_type or failures.in_body(body)
