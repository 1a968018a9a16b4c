"""Sets of prompts: the benchmark's own, or a user's file of JSON, CSV or lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.settings.prompts.apps import app_of, title_of
from draftscope.app.settings.prompts.archives import read_text_or_export
from draftscope.app.settings.prompts.entries import Entry, json_entries
from draftscope.app.settings.prompts.json_values import LineError, json_values, unfenced
from draftscope.app.settings.prompts.prompt import Prompt
from draftscope.app.settings.prompts.records import prompt_of
from draftscope.app.settings.prompts.tables import table_records
from draftscope.app.settings.schema import Settings, check_prompt
from draftscope.app.storage.files import MEGABYTE
from draftscope.app.storage.notices import notices
from draftscope.app.storage.paths import RESOURCES

MAX_PROMPTS_FILE_BYTES = 100 * MEGABYTE
MAX_PROMPTS = 1_000_000

_LISTED_CHATS = 3
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"|\s*\[[ \t]*\n\s*"')
_MARKUP_STARTS = {
    "HTML": re.compile(r"\s*<(!doctype html|html)\b", re.IGNORECASE),
    "XML": re.compile(r"\s*<\?xml\b"),
    "LaTeX": re.compile(r"\s*\\documentclass\b"),
}
_MARKUP_SUFFIXES = {".html": "HTML", ".htm": "HTML", ".xml": "XML", ".yaml": "YAML", ".yml": "YAML", ".toml": "TOML"}


def benchmark_prompts() -> list[Prompt]:
    return read_prompts(RESOURCES / "benchmark-prompts.json")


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


def _entries(text: str, path: Path) -> Iterator[Entry]:
    if _is_json(text, path):
        return json_entries(text)
    by_start = next((name for name, start in _MARKUP_STARTS.items() if start.match(text)), None)
    if markup := by_start or _MARKUP_SUFFIXES.get(path.suffix.lower()):
        raise BadInputError(f"{path} is {markup}. Give the prompts as JSON, CSV, or plain text with a prompt a line.")
    return (Entry(f"line {line}", record) for line, record in table_records(text, path) or _lines(text))


def _prompts(entries: list[Entry], path: Path) -> list[Prompt]:
    """An app's export has every chat that was ever begun, so one that can't be run is left out, with a notice."""
    prompts = []
    left_out = []
    for entry in entries:
        try:
            prompt = prompt_of(entry.record, entry.kind)
            check_prompt(prompt.applied_to(Settings()))
            prompts.append(prompt)
        except (ValueError, BadInputError) as error:
            if not app_of(entry.record):
                raise BadInputError(f"{path}, {entry.place}: {str(error).rstrip('.')}.") from error
            title = title_of(entry.record)
            left_out.append(f"{repr(title[:40]) if title else entry.place}: {str(error).rstrip('.')}")
    causes = "; ".join(left_out[:_LISTED_CHATS]) + ("; and more" if len(left_out) > _LISTED_CHATS else "")
    if left_out and not prompts:
        raise BadInputError(f"{path} holds no chat that can be run. {causes}.")
    if left_out:
        notices.warning("Left out %d of the %d chats in %s. %s.", len(left_out), len(entries), path, causes)
    return prompts


def read_prompts(path: Path) -> list[Prompt]:
    text = unfenced(read_text_or_export(path, MAX_PROMPTS_FILE_BYTES, "prompts file"))
    try:
        entries = list(islice(_entries(text, path), MAX_PROMPTS + 1))
    except LineError as error:
        raise BadInputError(f"{path}, {error}.") from error
    if not entries:
        raise BadInputError(f"{path} holds no prompts.")
    if len(entries) > MAX_PROMPTS:
        raise BadInputError(f"{path} holds more than the limit of {MAX_PROMPTS:,} prompts.")
    return _prompts(entries, path)
