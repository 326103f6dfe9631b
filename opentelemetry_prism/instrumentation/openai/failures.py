"""The ways in which a server in OpenAI's form reports a failure inside an HTTP 200."""

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients.reader import Json, fields
from opentelemetry_prism.tracing.values import text

# The second is Z.ai's, and the third DeepSeek's.
FINISH_REASONS = frozenset(("error", "network_error", "insufficient_system_resource"))


def in_body(body: Json) -> str | None:
    """The error type of a body or a chunk, or None if it reports no failure."""
    if error := body.get("error"):
        # Some servers always send the object, with nothing in its fields.
        return error_type(error) if not isinstance(error, dict) or any(error.values()) else None
    if "base_resp" in body and (code := fields(body["base_resp"]).get("status_code")) not in (None, 0, "0"):
        return error_type({"code": code})  # MiniMax
    if "x_groq" in body and (error := fields(body["x_groq"]).get("error")):
        return error_type({"code": error})
    if body.get("object") == "error" or body.get("success") is False:  # vLLM and Mistral; Z.ai
        return error_type(body)
    return None


def error_type(error: object) -> str:
    code = text(fields(error).get("code"))
    # Only a single word is a code. Anything else could be a message.
    return code if code and code.isascii() and code.replace("_", "").isalnum() else c.UNKNOWN_ERROR
