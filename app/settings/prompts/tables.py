"""Prompts in a table. Its header row gives both the separator and the column."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from draftscope.app.settings.prompts.json_values import LineError, decoded
from draftscope.app.settings.prompts.records import CHAT_FIELDS, PROMPT_FIELDS
from draftscope.app.settings.schema import MAX_PROMPT_CHARACTERS
from draftscope.app.storage.notices import notices

TABLE_SUFFIXES = (".csv", ".tsv", ".tab")

_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\0"  # a separator that no text file holds
_HEADER_WITHIN_ROWS = 30
_TITLE_ROWS = 3
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_COLUMN_NAME = re.compile(r"(\S+( \S+){0,2}(?<![.?!]))?")
_MARKDOWN_RULE = re.compile(r":?-{3,}:?")
_SPELLINGS = {"prompts": "prompt", "prompt_text": "prompt", "user_prompt": "prompt", "questions": "question"}
_JSON_COLUMNS = (*CHAT_FIELDS, "turns", "history")


class _Header(NamedTuple):
    separator: str
    line: int
    names: list[str]


def _rows(text: str, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    """The rows that aren't empty, each with its first line."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_PROMPT_CHARACTERS))
    lines = (line[0] for line in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        too_long = "field limit" in str(error)
        cause = "a cell is too long" if too_long else "a quoted cell isn't closed, or a quote inside it isn't doubled"
        raise LineError(start, cause) from error


def _first_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    rows = []
    with suppress(LineError):
        for row in islice(_rows(text, separator, strict=False), _HEADER_WITHIN_ROWS):
            rows.append(row)
    return rows


def _name(cell: str) -> str:
    name = "_".join(cell.lower().split())
    return _SPELLINGS.get(name, name)


def _find_header(text: str, surely_a_table: bool) -> _Header | None:
    """The widest row that names a prompt column, so that a title such as "Prompts" above it doesn't count.

    In a file that could be a prompt a line, it has to look like a header in every way.
    """
    found = []
    for separator in _SEPARATORS:
        rows = _first_rows(text, separator)
        for index, (line, cells) in enumerate(rows):
            names = [_name(cell) for cell in cells]
            width = sum(map(bool, cells))
            if not set(names) & set(PROMPT_FIELDS):
                continue
            plausible = all(_COLUMN_NAME.fullmatch(cell) for cell in cells)
            if len(cells) == 1:
                aligned = names == ["prompt"] and index <= _TITLE_ROWS
            else:
                aligned = any(len(later) == len(cells) for _, later in rows[index + 1 : index + 2])
            aligned &= width == 1 or all(sum(map(bool, title)) < width for _, title in rows[:index])
            if (plausible and aligned) or (surely_a_table and (plausible or index == 0 or "prompt" in names)):
                rank = (plausible or "prompt" in names, width, len(cells) > 1, "prompt" in map(str.lower, cells), -line)
                found.append((rank, _Header(separator if len(cells) > 1 else _ONE_COLUMN, line, names)))
            if found and found[-1][1].separator == separator and width > 1:
                break  # what follows is data
    return max(found)[1] if found else None


def _record(header: _Header, line: int, cells: list[str]) -> dict[str, Any]:
    last_named = max(index for index, name in enumerate(header.names) if name)
    if any(cells[last_named + 1 :]):
        raise LineError(line, f"it has more cells than the header; quote any cell that holds {header.separator!r}")
    record: dict[str, Any] = dict.fromkeys(header.names, "") | dict(zip(header.names, cells, strict=False))
    if not record[column := next(name for name in PROMPT_FIELDS if name in record)]:
        raise LineError(line, f"its cell in the column `{column}` is empty; the header is line {header.line}")
    record |= {name: decoded(record[name]) for name in _JSON_COLUMNS if name in record}
    if isinstance(record.get("turns"), str) and record["turns"].startswith("[") and "prompt" not in record:
        raise LineError(line, "`turns` isn't valid JSON")
    return record


def _under(header: _Header, text: str) -> Iterator[tuple[int, Any]]:
    for name in PROMPT_FIELDS:
        if header.names.count(name) > 1:
            raise LineError(header.line, f"two columns are named `{name}`")
    above = sum(len(line[0]) for line in islice(_LINE.finditer(text), header.line - 1))
    for line, cells in islice(_rows("\n" * (header.line - 1) + text[above:], header.separator), 1, None):
        repeated_header = [_name(cell) for cell in cells] == header.names
        rule = header.separator == "|" and all(_MARKDOWN_RULE.fullmatch(cell) for cell in cells if cell)
        if not (repeated_header or rule):
            yield line, _record(header, line, cells)


def _without_header(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    for separator in _SEPARATORS:
        rows = _first_rows(text, separator)
        wide = [line for line, cells in rows if len(cells) > 1]
        if len(wide) > 1 and 2 * len(wide) >= len(rows):
            cause = "no column is known to hold the prompts. Name the column of prompts `prompt` in a header row"
            raise LineError(wide[0], f"{cause}, or end the file's name in .txt to take each line as a prompt")
    notices.warning("%s has no header that names a `prompt` column, so every row was taken as a prompt.", path)
    return ((line, cells[0]) for line, cells in _rows(text, _ONE_COLUMN))


def table_records(text: str, path: Path) -> Iterator[tuple[int, Any]] | None:
    """A table's records, each with its line. None if the text isn't a table."""
    named_a_table = path.suffix.lower() in TABLE_SUFFIXES
    if header := _find_header(text, named_a_table):
        if header.line > 1 or not named_a_table:
            notices.warning("%s was read as a table whose header is line %d.", path, header.line)
        return _under(header, text)
    return _without_header(text, path) if named_a_table else None
