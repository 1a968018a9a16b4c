"""Google AI Studio's saved prompts, in which a thought and each file are chunks of their own."""

from draftscope.app.settings.prompts.apps.app import App, system_message, thought, unusable
from draftscope.app.settings.prompts.json_values import Object, as_object, as_objects, as_text

_MEDIA = ("drive", "inline", "youtube")  # as in `driveImage`


def _recognizes(chat: Object) -> bool:
    return isinstance(chat.get("chunkedPrompt"), dict)


def _message(chunk: Object) -> Object:
    text = as_text(chunk.get("text"))
    media = [unusable(name) for name in chunk if name.startswith(_MEDIA)]
    parts = [*media, thought(text) if chunk.get("isThought") else text]
    return {"type": "message", "role": chunk.get("role"), "content": parts}


def _messages(chat: Object) -> list[Object]:
    system = system_message(as_object(chat.get("systemInstruction")).get("text"))
    return [*system, *map(_message, as_objects(chat["chunkedPrompt"].get("chunks")))]


AI_STUDIO = App(_recognizes, _messages)
