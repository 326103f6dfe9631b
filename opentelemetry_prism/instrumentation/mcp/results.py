"""What a request's result or exception says. A result is a model, or a dict in its wire form."""

from typing import Any

import mcp

# mcp 1 spells these otherwise.
_IS_ERROR = "is_error" if hasattr(mcp, "MCPError") else "isError"
_ERROR: Any = getattr(mcp, "MCPError", None) or getattr(mcp, "McpError", ())
_ERROR_DATA: Any = getattr(mcp, "ErrorData", ())


def is_tool_error(result: object) -> bool:
    return _field(result, "isError", _IS_ERROR) is True


def asks_for_input(result: object) -> bool:
    return _field(result, "resultType", "result_type") == "input_required"


def is_error_data(response: object) -> bool:
    return isinstance(response, _ERROR_DATA)


def error_code(error: Any) -> str | None:
    return str(error.error.code) if isinstance(error, _ERROR) else None


def _field(result: object, key: str, attribute: str) -> object:
    return result.get(key) if isinstance(result, dict) else getattr(result, attribute, None)
