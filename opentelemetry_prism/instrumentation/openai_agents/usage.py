"""What a response says was billed. The library keeps usage in OpenAI's form, whatever the provider."""

from typing import Any

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.openai.chat import ChatReader
from opentelemetry_prism.instrumentation.openai.responses import ResponsesReader
from opentelemetry_prism.tracing.model_calls import ModelCall

_BILLED = (*c.USAGE_DETAILS, c.OTHER_CHARGES, c.SERVICE_TIER, c.COST_AMOUNT, c.COST_CURRENCY)


def read_usage(call: ModelCall, response: Any) -> None:
    usage = getattr(response, "raw_usage", None) or _plain(response.usage)
    reader = (ChatReader if "prompt_tokens" in usage else ResponsesReader)(False)
    reader.read_body({"usage": usage, "service_tier": getattr(response, "service_tier", None)})
    sent, received, *parts = reader.usage()
    # The library fills in zeros for what a model did not report.
    if sent or received:
        call.set_usage(sent, received, *(part or None for part in parts))
        call.set_attributes({key: value for key, value in reader.attributes.items() if key in _BILLED})


def _plain(usage: Any) -> dict[str, Any]:
    """It is a dataclass or a pydantic model, and a provider's own fields are among a model's extras."""
    known = {**getattr(usage, "__dict__", {}), **(getattr(usage, "model_extra", None) or {})}
    return {name: _plain(value) if hasattr(value, "model_extra") else value for name, value in known.items()}
