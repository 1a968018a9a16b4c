"""One conversation, from a file or from pasted text."""

from itertools import islice
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.settings.prompts.archives import read_text_or_export
from draftscope.app.settings.prompts.chats import is_message
from draftscope.app.settings.prompts.entries import json_entries
from draftscope.app.settings.prompts.json_values import MAX_ITEMS, check_length, unfenced
from draftscope.app.settings.prompts.prompt import Prompt
from draftscope.app.settings.prompts.records import is_chat, prompt_of
from draftscope.app.settings.schema import Settings, check_prompt
from draftscope.app.storage.files import MEGABYTE

MAX_CONVERSATION_BYTES = 16 * MEGABYTE


def _conversation(text: str) -> Prompt:
    records = [entry.record for entry in islice(json_entries(unfenced(text)), MAX_ITEMS + 1)]
    if records and is_message(records[0]):
        prompt = prompt_of(records)
    elif not (records and is_chat(records[0])):
        raise ValueError("it isn't a conversation, which is a JSON list of objects with `role` and `content`")
    elif len(records) > 1:
        check_length(len(records), "conversations")
        raise ValueError(f"it holds {len(records):,} conversations, so it is a prompt set, for `--prompts` or the lab")
    else:
        prompt = prompt_of(records[0])
    check_prompt(prompt.applied_to(Settings()))
    return prompt


def parse_conversation(text: str) -> Prompt | None:
    """The conversation in a text, or None if it holds none that can be run."""
    try:
        return _conversation(text.removeprefix("\ufeff"))
    except (ValueError, BadInputError):
        return None


def read_conversation(path: Path) -> Prompt:
    """The conversation in a file, without its last answer."""
    text = read_text_or_export(path, MAX_CONVERSATION_BYTES, "conversation")
    try:
        return _conversation(text)
    except (ValueError, BadInputError) as error:
        raise BadInputError(f"Can't use {path}: {str(error).rstrip('.')}.") from error
