"""Claude's conversations.json. Its content is Anthropic's blocks, among others that only the app reads."""

from typing import Any

from draftscope.app.settings.prompts.apps.app import App, attached, branch, latest, node_id, result, unusable
from draftscope.app.settings.prompts.json_values import Object, as_objects, as_text

_PARENT = "parent_message_uuid"
_NO_PARENT = "00000000-0000-4000-8000-000000000000"


def _recognizes(chat: Object) -> bool:
    return isinstance(chat.get("chat_messages"), list) and "uuid" in chat


def _selected(chat: Object) -> list[Object]:
    stored = as_objects(chat["chat_messages"])
    if not any(node.get(_PARENT) for node in stored):  # older exports don't tell the tree
        return stored
    nodes = {node_id(node.get("uuid")): node for node in stored}
    leaf = node_id(chat.get("current_leaf_message_uuid")) or latest(nodes, lambda node: node.get("created_at"))
    return branch(nodes, leaf, _PARENT, [_NO_PARENT])


def _blocks(node: Object) -> list[Any]:
    blocks = list[Any]()
    for block in as_objects(node.get("content")):
        kind = block.get("type")
        if kind == "tool_result":
            content = block.get("content")
            texts = (as_text(each.get("text")) or as_text(each.get("title")) for each in as_objects(content))
            blocks.append(result(as_text(content) or "\n".join(filter(None, texts)), block.get("tool_use_id")))
        elif kind in ("thinking", "tool_use", "image"):
            blocks.append(block)
        elif text := as_text(block.get("text")):
            blocks.append(text)
    return blocks or [as_text(node.get("text"))]


def _message(node: Object) -> Object:
    if node.get("sender") != "human":
        return {"type": "message", "role": node.get("sender"), "content": _blocks(node)}
    attachments = as_objects(node.get("attachments"))
    texts = [attached(each.get("file_name"), each.get("extracted_content")) for each in attachments]
    held = {as_text(each.get("file_name")) for each in attachments}
    files = [file for file in as_objects(node.get("files")) if as_text(file.get("file_name")) not in held]
    return {"role": "user", "content": [*texts, *(unusable(file.get("file_kind")) for file in files), *_blocks(node)]}


def _messages(chat: Object) -> list[Object]:
    return [_message(node) for node in _selected(chat)]


CLAUDE = App(_recognizes, _messages)
