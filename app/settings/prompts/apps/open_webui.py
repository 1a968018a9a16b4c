"""Open WebUI. Older versions keep reasoning and tool calls in <details> blocks, and newer ones as `output` items."""

import html
import re
from typing import Any

from draftscope.app.settings.prompts.apps.app import (
    App,
    attached,
    branch,
    call,
    latest,
    node_id,
    result,
    system_message,
    thought,
    unusable,
)
from draftscope.app.settings.prompts.json_values import (
    Object,
    as_object,
    as_objects,
    as_text,
    check_length,
    decoded,
    encoded,
)

_DETAILS = re.compile(
    r'<details type="(reasoning|tool_calls|code_interpreter)"([^<>]*)>'
    r"\s*(?:<summary>[^<]*</summary>)?(.*?)(?:</details>|\Z)",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r'\s(\w+)="([^"]*)"')
_QUOTE_MARK = re.compile(r"^> ?", re.MULTILINE)


def _chat(record: Object) -> Object:
    return as_object(record.get("chat")) or record


def _recognizes(record: Object) -> bool:
    return isinstance(as_object(_chat(record).get("history")).get("messages"), dict)


def _block(kind: str, attributes: str, body: str) -> list[Any]:
    if kind == "reasoning":
        return [thought(_QUOTE_MARK.sub("", html.unescape(body) if body.startswith("&gt;") else body))]
    if kind == "code_interpreter":
        return [body]
    told = {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(attributes)}
    if told.get("done") != "true" or "name" not in told:
        return []
    output = encoded(decoded(told.get("result", html.unescape(body))))
    return [call(told["name"], decoded(told.get("arguments")), told.get("id")), result(output, told.get("id"))]


def _answer_parts(text: str) -> list[Any]:
    parts = list[Any]()
    end = 0
    for match in _DETAILS.finditer(text):
        parts += [text[end : match.start()].strip(), *_block(match[1], match[2], match[3].strip())]
        end = match.end()
    return [part for part in (*parts, text[end:].strip() if end else text) if part]


def _output_items(output: list[Object]) -> list[Object]:
    answered = {node_id(item.get("call_id")) for item in output if item.get("type") == "function_call_output"}
    items = []
    for item in output:
        kind = as_text(item.get("type"))
        if kind == "message":
            items.append(item | {"role": "assistant"})
        elif kind == "open_webui:code_interpreter":
            items.append({"type": "message", "role": "assistant", "content": as_text(item.get("code"))})
        elif kind == "reasoning" or (kind.startswith("function_call") and node_id(item.get("call_id")) in answered):
            items.append(item)
    return items


def _file(file: Object) -> str | Object:
    if file.get("type") == "image" or as_text(file.get("content_type")).startswith("image/"):
        return unusable("image")
    return attached(file.get("name"), as_object(as_object(file.get("file")).get("data")).get("content"))


def _turn(node: Object) -> list[Object]:
    if node.get("role") != "assistant":
        files = [_file(file) for file in as_objects(node.get("files"))]
        return [{"role": node.get("role"), "content": [*files, as_text(node.get("content"))]}]
    items = _output_items(as_objects(node.get("output")))
    return items or [{"role": "assistant", "content": _answer_parts(as_text(node.get("content")))}]


def _messages(record: Object) -> list[Object]:
    chat = _chat(record)
    history = chat["history"]
    check_length(len(history["messages"]))
    nodes = {name: as_object(node) for name, node in history["messages"].items()}
    leaf = node_id(history.get("currentId")) or latest(nodes, lambda node: node.get("timestamp"))
    turns = (message for node in branch(nodes, leaf, "parentId") for message in _turn(node))
    return [*system_message(as_object(chat.get("params")).get("system") or chat.get("system")), *turns]


OPEN_WEBUI = App(_recognizes, _messages)
