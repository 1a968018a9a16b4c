"""One conversation, from a file or from pasted text."""

from itertools import islice
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.settings.prompts.json_values import json_values, unfenced
from draftscope.app.settings.prompts.prompt import Prompt
from draftscope.app.settings.prompts.records import CHAT_FIELDS, fields_of, is_message, prompt_of
from draftscope.app.settings.schema import Settings, check_prompt
from draftscope.app.storage.files import MEGABYTE, read_text

MAX_CONVERSATION_BYTES = 16 * MEGABYTE
_MAX_VALUES = 100_000


def _conversation(text: str) -> Prompt:
    values = [value for _, value in islice(json_values(unfenced(text)), _MAX_VALUES + 1)]
    items = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    if len(items) > _MAX_VALUES:
        raise ValueError(f"it has more than {_MAX_VALUES:,} messages")
    if items and is_message(items[0]):
        prompt = prompt_of(items)
    elif not (items and isinstance(items[0], dict) and fields_of(items[0]).keys() & CHAT_FIELDS):
        raise ValueError("it isn't a conversation, which is a JSON list of objects with `role` and `content`")
    elif len(items) > 1:
        raise ValueError(f"it holds {len(items):,} conversations, so it is a prompt set; keep one")
    else:
        prompt = prompt_of(items[0])
    check_prompt(prompt.applied_to(Settings()))
    return prompt


def parse_conversation(text: str) -> Prompt | None:
    """The conversation in a text, or None if it holds none that can be run."""
    try:
        return _conversation(text.removeprefix("\ufeff"))
    except (ValueError, BadInputError):
        return None


def read_conversation(path: Path) -> Prompt:
    """The conversation in a file. Its last user message is the prompt, and those before it are the history."""
    text = read_text(path, MAX_CONVERSATION_BYTES, "conversation")
    try:
        return _conversation(text)
    except (ValueError, BadInputError) as error:
        raise BadInputError(f"Can't use {path}: {str(error).rstrip('.')}.") from error
