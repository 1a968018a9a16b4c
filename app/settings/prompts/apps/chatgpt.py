"""ChatGPT's conversations.json. What passed between the model and ChatGPT's own tools is left out, as on screen."""

import re
from typing import Any

from draftscope.app.settings.prompts.apps.app import App, branch, latest, node_id, system_message, thought, unusable
from draftscope.app.settings.prompts.json_values import Object, as_object, as_objects, as_text, check_length

_RECORDINGS = ("audio_asset_pointer", "audio_video_asset_pointer")
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201")  # which the app draws as a link


def _recognizes(chat: Object) -> bool:
    return isinstance(chat.get("mapping"), dict) and bool(chat.keys() & {"current_node", "create_time"})


def _kind(part: Any) -> str:
    return as_text(as_object(part).get("content_type"))


def _part(part: Any) -> str | Object:
    if isinstance(part, dict):
        return as_text(part["text"]) if "text" in part else unusable(_kind(part))
    return _CITATION.sub("", as_text(part))


def _parts(content: Object) -> list[Any]:
    if content.get("content_type") == "thoughts":
        texts = (as_text(each.get("content")) for each in as_objects(content.get("thoughts")))
        return [thought("\n\n".join(filter(None, texts)))]
    parts = content.get("parts")
    if not isinstance(parts, list):
        return []
    if "audio_transcription" in map(_kind, parts):  # which stands for the recording
        parts = [part for part in parts if not _kind(part).endswith(_RECORDINGS)]
    return [part for part in map(_part, parts) if part]


def _turn(message: Object) -> list[Object]:
    role = as_object(message.get("author")).get("role")
    content = as_object(message.get("content"))
    metadata = as_object(message.get("metadata"))
    if content.get("content_type") == "user_editable_context":  # the custom instructions
        texts = (as_text(content.get(name)) for name in ("user_profile", "user_instructions"))
        return system_message("\n".join(filter(None, texts)))
    hidden = metadata.get("is_visually_hidden_from_conversation") and role != "system"
    if hidden or role not in ("system", "user", "assistant") or message.get("recipient") not in (None, "all"):
        return []
    parts = _parts(content)
    if role == "user" and metadata.get("attachments"):
        parts.append(unusable("file"))
    return [{"type": "message", "role": role, "content": parts}] if parts else []


def _messages(chat: Object) -> list[Object]:
    check_length(len(chat["mapping"]))
    nodes = {name: as_object(node) for name, node in chat["mapping"].items()}
    leaf = node_id(chat.get("current_node"))
    leaf = leaf or latest(nodes, lambda node: as_object(node.get("message")).get("create_time"))
    return [message for node in branch(nodes, leaf, "parent") for message in _turn(as_object(node.get("message")))]


CHATGPT = App(_recognizes, _messages)
