"""A chat's messages, as every back end, server and file reader has them."""

import json
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

INSTRUCTING_ROLES = ("system", "developer")


class ToolCall(Struct, frozen=True, omit_defaults=True):
    """An assistant's call of a function."""

    name: str
    arguments: str = "{}"  # JSON, as the model wrote it
    id: str = ""


class Message(Struct, frozen=True, omit_defaults=True):
    """One turn of a chat. Its role is system, developer, user, assistant or tool, unless a template has others."""

    role: str
    content: str
    reasoning: str = ""  # what an assistant thought before its content
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""  # the call that a tool's result answers
    name: str = ""  # of the speaker, or of the function that gave the result

    @property
    def texts(self) -> list[str]:
        """All that is written in it, in the order in which a model writes it."""
        calls = (text for call in self.tool_calls for text in (call.name, call.arguments))
        return [text for text in (self.reasoning, self.content, *calls) if text]

    def as_openai(self) -> dict[str, Any]:
        """The message as a chat completion request has it."""
        calls = [
            {"type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | ({"id": call.id} if call.id else {})
            for call in self.tool_calls
        ]
        optional = {
            "reasoning_content": self.reasoning,
            "name": self.name,
            "tool_call_id": self.tool_call_id,
            "tool_calls": calls,
        }
        return {"role": self.role, "content": self.content} | {key: value for key, value in optional.items() if value}


class Tool(Struct, frozen=True, omit_defaults=True):
    """A function that the model may call."""

    name: str
    description: str = ""
    parameters: str = "{}"  # a JSON Schema, as text, so that settings can be hashed and its keys keep their order

    def as_openai(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": json.loads(self.parameters)}
        return {"type": "function", "function": function}


class Conversation(Struct, frozen=True):
    """All that a model is given to answer."""

    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()

    @property
    def texts(self) -> list[str]:
        described = (text for tool in self.tools for text in (tool.name, tool.description, tool.parameters))
        return [*described, *(text for message in self.messages for text in message.texts)]

    def without_developer(self) -> "Conversation":
        """A copy with a developer's messages as system messages, since many templates drop that role."""
        messages = (replace(each, role="system") if each.role == "developer" else each for each in self.messages)
        return replace(self, messages=tuple(messages))

    def as_openai(self) -> dict[str, Any]:
        """The `messages` and `tools` of a chat completion request."""
        fields = {"messages": [message.as_openai() for message in self.messages]}
        return fields | ({"tools": [tool.as_openai() for tool in self.tools]} if self.tools else {})
