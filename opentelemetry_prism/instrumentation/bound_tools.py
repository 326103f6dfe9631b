"""The tools that a framework gives a model, which are already in the form of that model's provider."""

from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import Json, entries, fields


def tool_definitions(given: object) -> list[Json] | None:
    """Reads the forms of OpenAI, Anthropic, Gemini and Bedrock, which the others copy."""
    return [tool for entry in entries(given) if isinstance(entry, dict) for tool in _tools(entry)] or None


def _tools(entry: Json) -> list[Json]:
    if "function_declarations" in entry:
        return [parts.tool("function", fields(each)) for each in entries(entry["function_declarations"])]
    if spec := fields(entry.get("toolSpec")):
        return [parts.tool("function", {**spec, **fields(spec.get("inputSchema"))}, "json")]
    schema = "input_schema" if "input_schema" in entry else "parameters"
    return [parts.tool(entry.get("type", "function"), fields(entry.get("function", entry)), schema)]
