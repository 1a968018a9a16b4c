"""Sets of prompts: the benchmark's own, or a user's file."""

import json
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from app.errors import BadInputError
from app.settings.schema import Message, Settings, check_prompt
from app.storage.files import MEGABYTE, read_text
from app.storage.paths import RESOURCES

MAX_PROMPT_FILE_BYTES = 4 * MEGABYTE
MAX_PROMPTS_FILE_BYTES = 100 * MEGABYTE
_OWN_KIND = "yours"


class Prompt(Struct, frozen=True):
    text: str
    kind: str = _OWN_KIND
    history: tuple[Message, ...] = ()

    def applied_to(self, settings: Settings) -> Settings:
        return replace(settings, prompt=self.text, history=self.history)


def benchmark_prompts() -> list[Prompt]:
    return read_prompts(RESOURCES / "benchmark-prompts.json")


def read_prompt_file(path: Path) -> str:
    """Without the final newline, which is the editor's and not the user's."""
    return read_text(path, MAX_PROMPT_FILE_BYTES, "prompt file").rstrip("\n")


def _from_record(record: Any) -> Prompt:
    if isinstance(record, str):
        return Prompt(record)
    if not isinstance(record, dict) or not {"prompt", "messages"} & record.keys():
        raise ValueError("it has neither `prompt` nor `messages`")
    kind = str(record.get("kind") or record.get("category") or _OWN_KIND)
    if "messages" not in record:
        return Prompt(msgspec.convert(record["prompt"], str), kind)
    turns = msgspec.convert(record["messages"], list[Message])
    while turns and turns[-1].role != "user":  # data sets often include the answer
        turns.pop()
    if not turns:
        raise ValueError("its messages have no turn of the user's")
    return Prompt(turns[-1].content, kind, tuple(turns[:-1]))


def _whole_file_records(text: str) -> list[Any] | None:
    """A single JSON value: a list of records, one record, or lists of prompts by kind."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(value, dict) and "messages" not in value and all(isinstance(each, list) for each in value.values()):
        return [{"prompt": prompt, "kind": kind} for kind, prompts in value.items() for prompt in prompts]
    return value if isinstance(value, list) else [value] if isinstance(value, dict) else None


def read_prompts(path: Path) -> list[Prompt]:
    text = read_text(path, MAX_PROMPTS_FILE_BYTES, "prompts file")
    records = _whole_file_records(text)
    lines = [(number, line.strip()) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    is_json = path.suffix.lower() in (".json", ".jsonl") or text.lstrip().startswith('{"')
    prompts = []
    for number, item in lines if records is None else enumerate(records, 1):
        try:
            prompts.append(_from_record(json.loads(item) if records is None and is_json else item))
            check_prompt(prompts[-1].applied_to(Settings()))
        except (ValueError, RecursionError, msgspec.ValidationError, BadInputError) as error:
            cause = f"it isn't valid JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else str(error)
            where = "line" if records is None else "entry"
            raise BadInputError(f"{path}, {where} {number}: {cause.rstrip('.')}.") from error
    if not prompts:
        raise BadInputError(f"{path} holds no prompts.")
    return prompts
