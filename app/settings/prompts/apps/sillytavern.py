"""SillyTavern's chat files. A message's `mes` is its selected swipe. The character's card is another file."""

from draftscope.app.settings.prompts.apps.app import LINES, App, unusable
from draftscope.app.settings.prompts.json_values import Object, as_object, as_objects, as_text


def _is_header(line: Object) -> bool:
    return "chat_metadata" in line and line.keys() <= {
        "chat_metadata",
        "user_name",
        "character_name",
        "create_date",
        LINES,
    }


def _message(line: Object) -> Object:
    extra = as_object(line.get("extra"))
    media = [unusable(name) for name in ("image", "media", "file", "files") if extra.get(name)]
    role = "user" if line.get("is_user") else "assistant"
    return {"role": role, "content": [*media, as_text(line.get("mes"))], "reasoning": extra.get("reasoning")}


def _messages(chat: Object) -> list[Object]:
    # `is_system` marks what is hidden from the model.
    return [_message(line) for line in as_objects(chat.get(LINES)) if "mes" in line and not line.get("is_system")]


SILLYTAVERN = App(_is_header, _messages, _is_header)
