"""Messages and tools as the Go values that Ollama gives a template, and the functions that it adds."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from draftscope.app.settings.messages import Message, Tool, ToolCall
from draftscope.app.templates.go.errors import GoTemplateError
from draftscope.app.templates.go.values import Typed, is_true, json_object, to_json, to_text

_TYPESCRIPT = {
    "string": "string",
    "number": "number",
    "integer": "number",
    "boolean": "boolean",
    "array": "any[]",
    "object": "Record<string, any>",
    "null": "null",
}


def _object(text: str, what: str) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}", parse_int=float)  # Go reads every number so
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise GoTemplateError(f"{what} aren't a JSON object")
    return value


def _of_type(schema: Any, key: str, kind: type) -> Any:
    """An entry of a schema, or its type's empty value."""
    value = schema.get(key) if isinstance(schema, dict) else None
    return value if isinstance(value, kind) else kind()


def _struct(fields: Mapping[str, Any], encoded: Mapping[str, Any] | None = None, **methods: Any) -> Typed:
    """A struct without a String method. `encoded` has its fields by their JSON keys, where those differ."""
    text = "{" + " ".join(map(to_text, fields.values())) + "}"
    return Typed(text, json_object((fields if encoded is None else encoded).items()), {**fields, **methods})


def _printed_as_json(value: Any) -> Typed:
    text = to_json(value)
    if isinstance(value, Typed):
        return Typed(text, text, {**value.members, "String": text})
    return Typed(text, text, {"String": text}, value)


def _omit_empty(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if is_true(value)}


def _typescript_type(value: Any) -> str:
    return str(value.members.get("ToTypeScriptType", "any")) if isinstance(value, Typed) else "any"


def _property_type(schema: Any) -> Typed:
    single = _of_type(schema, "type", str)
    names = [single] if single else [str(name) for name in _of_type(schema, "type", list)]
    shown = names[0] if len(names) == 1 else names
    text = to_text(shown) if names else ""
    return Typed(text, to_json(shown), {"String": text}, names)


def _property(schema: Any) -> Typed:
    """A parameter, with only those of its schema's keywords that Ollama keeps."""
    options = [_property(option) for option in _of_type(schema, "anyOf", list)]
    types = _property_type(schema)
    items = schema.get("items") if isinstance(schema, dict) else None
    inner = {name: _property(each) for name, each in _of_type(schema, "properties", dict).items()}
    has_inner = isinstance(schema, dict) and isinstance(schema.get("properties"), dict)
    properties = Typed(to_text(inner), json_object(inner.items()), {"ToMap": inner}) if has_inner else None
    description = _of_type(schema, "description", str)
    enum = _of_type(schema, "enum", list)
    required = _of_type(schema, "required", list)
    fields = {
        "AnyOf": options,
        "Type": types,
        "Items": items,
        "Description": description,
        "Enum": enum,
        "Properties": properties,
        "Required": required,
    }
    encoded = _omit_empty(anyOf=options, type=types)
    encoded |= {} if items is None else {"items": items}
    encoded |= _omit_empty(description=description, enum=enum, properties=properties, required=required)
    names = [*map(_typescript_type, options)] or [_TYPESCRIPT.get(name, "any") for name in types.items or [""]]
    return _struct(fields, encoded, ToTypeScriptType=" | ".join(names))


def _parameters(schema: dict[str, Any]) -> Typed:
    kind = _of_type(schema, "type", str)
    required = _of_type(schema, "required", list)
    named = {name: _property(each) for name, each in _of_type(schema, "properties", dict).items()}
    properties = _printed_as_json(named)
    fields = {
        "Type": kind,
        "Defs": schema.get("$defs"),
        "Items": schema.get("items"),
        "Required": required,
        "Properties": properties,
    }
    encoded = {"type": kind} | {key: schema[key] for key in ("$defs", "items") if schema.get(key) is not None}
    encoded |= _omit_empty(required=required)
    encoded["properties"] = None if schema.get("properties") is None else properties
    return _struct(fields, encoded)


def _tool(tool: Tool) -> Typed:
    parameters = _parameters(_object(tool.parameters, f"the parameters of {tool.name}"))
    fields = {"Name": tool.name, "Description": tool.description, "Parameters": parameters}
    function = _struct(fields, {name.lower(): value for name, value in fields.items()})
    encoded = {"type": "function", "function": function}
    return _printed_as_json(_struct({"Type": "function", "Items": None, "Function": function}, encoded))


def tools_value(tools: Sequence[Tool]) -> Typed:
    return _printed_as_json([_tool(tool) for tool in tools]) if tools else Typed("null", "null", items=[])


def _call(call: ToolCall) -> Typed:
    arguments = _printed_as_json(_object(call.arguments, f"the arguments of a call of {call.name}"))
    return _struct({"ID": call.id, "Function": _struct({"Index": 0, "Name": call.name, "Arguments": arguments})})


def _list_or_nil(items: list[Typed]) -> Any:
    return items or Typed("[]", "null", items=[])


def messages_value(messages: Sequence[Message]) -> list[Typed]:
    called = {call.id: call.name for message in messages for call in message.tool_calls if call.id}
    return [
        _struct(
            {
                "Role": message.role,
                "Content": message.content,
                "Thinking": message.reasoning,
                "Images": _list_or_nil([]),
                "ToolCalls": _list_or_nil([_call(call) for call in message.tool_calls]),
                "ToolName": (message.name or called.get(message.tool_call_id, "")) if message.role == "tool" else "",
                "ToolCallID": message.tool_call_id,
            }
        )
        for message in messages
    ]


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "json": to_json,
    "currentDate": lambda *layout: date.today().isoformat(),  # Ollama ignores the layout too
    "yesterdayDate": lambda *layout: (date.today() - timedelta(days=1)).isoformat(),
    "toTypeScriptType": _typescript_type,
}
