"""Sets of prompts: the benchmark's own, or a user's file of JSON, CSV or lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from draftscope.app.errors import BadInputError
from draftscope.app.settings.prompts.json_values import LineError, json_values, unfenced
from draftscope.app.settings.prompts.prompt import OWN_KIND, Prompt
from draftscope.app.settings.prompts.records import CHAT_FIELDS, PROMPT_FIELDS, fields_of, is_message, prompt_of
from draftscope.app.settings.prompts.tables import table_records
from draftscope.app.settings.schema import Settings, check_prompt
from draftscope.app.storage.files import MEGABYTE, read_text
from draftscope.app.storage.paths import RESOURCES

MAX_PROMPTS_FILE_BYTES = 100 * MEGABYTE
MAX_PROMPTS = 1_000_000

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"|\s*\[[ \t]*\n\s*"')
_MARKUP_STARTS = {
    "HTML": re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE),
    "XML": re.compile(r"\s*<\?xml\b"),
    "LaTeX": re.compile(r"\s*\\documentclass\b"),
}
_MARKUP_SUFFIXES = {".html": "HTML", ".htm": "HTML", ".xml": "XML", ".yaml": "YAML", ".yml": "YAML", ".toml": "TOML"}


class _Entry(NamedTuple):
    place: str
    record: Any
    kind: str = OWN_KIND


def benchmark_prompts() -> list[Prompt]:
    return read_prompts(RESOURCES / "benchmark-prompts.json")


def _lists_in(value: Any) -> dict[str, list[Any]] | None:
    """The records of a file that is one JSON value, by kind. None if that value is itself a record."""
    if isinstance(value, list):
        return None if value and is_message(value[0]) else {OWN_KIND: value}
    if not isinstance(value, dict):
        return None
    lists = {name: each for name, each in value.items() if isinstance(each, list)}
    chats = any(each and is_message(each[0]) for each in lists.values())
    if chats or fields_of(value).keys() & {*CHAT_FIELDS, "turns"}:
        return None
    if len(lists) == len(value):
        return lists
    is_wrapper = len(lists) == 1 and not fields_of(value).keys() & PROMPT_FIELDS
    return {OWN_KIND: next(iter(lists.values()))} if is_wrapper else None


def _json_entries(text: str) -> Iterator[_Entry]:
    values = json_values(text)
    first = list(islice(values, 2))
    if len(first) == 1 and (lists := _lists_in(first[0][1])) is not None:
        records = ((record, kind) for kind, each in lists.items() for record in each)
        return (_Entry(f"entry {number}", *record) for number, record in enumerate(records, 1))
    return (_Entry(f"line {line}", value) for line, value in chain(first, values))


def _is_json(text: str, path: Path) -> bool:
    if path.suffix.lower() in _JSON_SUFFIXES or _JSON_START.match(text):
        return True
    with suppress(LineError):
        return [type(value) for _, value in islice(json_values(text), 2)] in ([list], [dict])
    return False


def _lines(text: str) -> Iterator[tuple[int, str]]:
    number = 1
    counted = 0
    for line in re.finditer(r"\S[^\n]*", text):
        number = number + text.count("\n", counted, line.start())
        counted = line.start()
        yield number, line[0].rstrip()


def _entries(text: str, path: Path) -> Iterator[_Entry]:
    if _is_json(text, path):
        return _json_entries(text)
    by_start = next((name for name, start in _MARKUP_STARTS.items() if start.match(text)), None)
    if markup := by_start or _MARKUP_SUFFIXES.get(path.suffix.lower()):
        raise BadInputError(f"{path} is {markup}. Give the prompts as JSON, CSV, or plain text with a prompt a line.")
    return (_Entry(f"line {line}", record) for line, record in table_records(text, path) or _lines(text))


def _prompt(entry: _Entry, path: Path) -> Prompt:
    try:
        prompt = prompt_of(entry.record, entry.kind)
        check_prompt(prompt.applied_to(Settings()))
    except (ValueError, BadInputError) as error:
        raise BadInputError(f"{path}, {entry.place}: {str(error).rstrip('.')}.") from error
    return prompt


def read_prompts(path: Path) -> list[Prompt]:
    text = unfenced(read_text(path, MAX_PROMPTS_FILE_BYTES, "prompts file"))
    try:
        prompts = [_prompt(entry, path) for entry in islice(_entries(text, path), MAX_PROMPTS + 1)]
    except LineError as error:
        raise BadInputError(f"{path}, {error}.") from error
    if not prompts:
        raise BadInputError(f"{path} holds no prompts.")
    if len(prompts) > MAX_PROMPTS:
        raise BadInputError(f"{path} holds more than the limit of {MAX_PROMPTS:,} prompts.")
    return prompts
