"""From a pasted text or a file to an engine's figures."""

import sys
from pathlib import Path

from draftscope.app.analysis.labels import counted, listed
from draftscope.app.errors import BadInputError
from draftscope.app.servers.logs.log import EngineLog
from draftscope.app.servers.printed import Printed
from draftscope.app.servers.registry import SERVERS
from draftscope.app.servers.tallies import Reading
from draftscope.app.storage.files import MEGABYTE, TextBlocks

MAX_BYTES = 50 * MEGABYTE
STANDARD_INPUT = Path("-")


class NoLogError(BadInputError):
    """Nothing in a text is an engine's line on guesses."""


def what_is_read() -> str:
    examples = [f"{kind.name}'s “{kind.log_example}”" for kind in SERVERS.values() if kind.log_example]
    return f"Look for {listed(examples, 'or')}, or give the server's /metrics."


def _possible(reading: Reading) -> Reading:
    tallies = [each for each in reading.tallies if each.is_possible]
    if left_out := len(reading.tallies) - len(tallies):
        note = f"Left out for figures that can't be right: {counted(left_out, 'line')}."
        return reading._replace(tallies=tallies, notes=(*reading.notes, note))
    return reading


def _fullest(engine: str, readings: list[Reading]) -> EngineLog:
    """The account that tells the rounds of the most guesses. Of equal ones, the first."""
    logs = [EngineLog(engine, reading) for reading in readings]
    best = max(logs, key=lambda log: (log.k is not None, log.drafted or 0))
    if len(logs) == 1:
        return best
    note = "Its other figures may cover the same replies, so they are left out."
    return EngineLog(engine, best.reading._replace(notes=(*best.reading.notes, note)))


def read_log(text: str, name: str = "The text") -> EngineLog:
    if len(text) > MAX_BYTES:
        raise BadInputError(f"{name} is larger than the limit of {MAX_BYTES // MEGABYTE} MB. Give a part of it.")
    printed = Printed(text)
    found = {kind.name: readings for kind in SERVERS.values() if (readings := list(kind.read_log(printed)))}
    if not found:
        raise NoLogError(f"{name} has no engine's line on speculative decoding. {what_is_read()}")
    possible = {engine: [_possible(each) for each in readings] for engine, readings in found.items()}
    busy = {engine: kept for engine, each in possible.items() if (kept := [one for one in each if one.has_guesses])}
    if len(busy) > 1:
        raise BadInputError(f"{name} mixes lines of {' and '.join(busy)}. Give one engine's at a time.")
    if busy:
        return _fullest(*busy.popitem())
    engines = " and ".join(found)
    if possible != found:
        raise BadInputError(f"{name} has figures of {engines} that can't be right, such as more accepted than guessed.")
    raise BadInputError(f"{name} has lines of {engines}, but they count no guesses: it was idle, or doesn't speculate.")


def input_name(path: Path) -> str:
    return "Standard input" if path == STANDARD_INPUT else str(path)


def first_bytes(path: Path, what: str = "log") -> bytes:
    """A file or standard input, up to one byte past the limit."""
    try:
        if path == STANDARD_INPUT:
            return sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInputError(f"Can't read the {what} {path}: {error.strerror}.") from error


def decoded(data: bytes, name: str) -> str:
    if len(data) > MAX_BYTES:
        raise BadInputError(f"{name} is larger than the limit of {MAX_BYTES // MEGABYTE} MB. Give a part of it.")
    if b"\0" in data:  # UTF-16, as PowerShell writes it, or no text at all
        return "".join(TextBlocks(data, name, may_be_cut=True))
    return data.decode("utf-8-sig", errors="replace")  # engines log tokens that end inside a character


def read_log_file(path: Path) -> EngineLog:
    """The path `-` stands for standard input."""
    name = input_name(path)
    return read_log(decoded(first_bytes(path), name), name)
