"""The records in a JSON text, each with the words that tell a user where it is."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from draftscope.app.settings.prompts.apps import app_of, chats_joined
from draftscope.app.settings.prompts.json_values import json_values
from draftscope.app.settings.prompts.prompt import OWN_KIND
from draftscope.app.settings.prompts.records import PROMPT_FIELDS, fields_of, is_chat, is_message_list


class Entry(NamedTuple):
    place: str
    record: Any
    kind: str = OWN_KIND


def _is_export(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and app_of(value[0]) is not None


def _lists_in(value: Any) -> dict[str, list[Any]] | None:
    """The records of a file that is one JSON value, by kind. None if that value is itself a record."""
    if isinstance(value, list):
        return None if is_message_list(value) else {OWN_KIND: value}
    if not isinstance(value, dict) or app_of(value):
        return None
    if _is_export(value.get("conversations")):
        return {OWN_KIND: value["conversations"]}
    lists = {name: each for name, each in value.items() if isinstance(each, list)}
    if is_chat(value) or any(map(is_message_list, lists.values())) or "turns" in fields_of(value):
        return None
    if len(lists) == len(value):
        return lists
    is_wrapper = len(lists) == 1 and not fields_of(value).keys() & PROMPT_FIELDS
    return {OWN_KIND: next(iter(lists.values()))} if is_wrapper else None


def json_entries(text: str) -> Iterator[Entry]:
    values = chats_joined(json_values(text))
    first = list(islice(values, 2))
    if len(first) == 1 and (lists := _lists_in(first[0][1])) is not None:
        # `jq -s` makes a list of a chat's lines.
        records = ((record, kind) for kind, each in lists.items() for _, record in chats_joined(enumerate(each, 1)))
        yield from (Entry(f"entry {number}", *record) for number, record in enumerate(records, 1))
        return
    for line, value in chain(first, values):
        # A large export comes as several lists.
        yield from (Entry(f"line {line}", record) for record in (value if _is_export(value) else [value]))
