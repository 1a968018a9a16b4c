"""The functions that a request offers to the model."""

from typing import Any

from draftscope.app.settings.messages import Tool
from draftscope.app.settings.prompts.json_values import (
    Object,
    as_object,
    as_objects,
    as_text,
    decoded,
    encoded,
    first_of,
)

MAX_TOOLS = 10_000

_SCHEMA_FIELDS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


def _functions(tool: Object) -> list[Object]:
    if declared := first_of(tool, "functionDeclarations", "function_declarations"):  # Gemini
        return as_objects(declared)
    if "function" in tool:
        return [as_object(decoded(tool["function"]))]
    # A provider's own tool, such as its web search, is no part of a template's prompt.
    is_function = tool.get("type") in (None, "function") or first_of(tool, *_SCHEMA_FIELDS) is not None
    return [tool] if is_function else []


def _tool(function: Object) -> Tool:
    schema = as_object(decoded(first_of(function, *_SCHEMA_FIELDS)))
    return Tool(function["name"], as_text(function.get("description")), encoded(schema))


def tools_in(value: Any) -> tuple[Tool, ...]:
    """Raises ValueError if they can't be read."""
    tools = decoded(value)
    if isinstance(tools, str) and tools.lstrip().startswith(("[", "{")):
        raise ValueError("`tools` isn't valid JSON")
    listed = tools if isinstance(tools, list) else [tools]
    if len(listed) > MAX_TOOLS:
        raise ValueError(f"it has more than {MAX_TOOLS:,} tools")
    functions = (function for tool in listed for function in _functions(as_object(decoded(tool))))
    return tuple(_tool(function) for function in functions if as_text(function.get("name")))
