"""`draftscope stats`."""

import glob
import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from draftscope.app.analysis.label_comparison import compare_labels
from draftscope.app.analysis.labelled import LabelledReply, labelled_reply
from draftscope.app.analysis.labels import harmless
from draftscope.app.analysis.run_table import COLUMNS, INFERRED_MARK, RunRow, about_run, is_figure, shown_columns
from draftscope.app.analysis.summary import summarize
from draftscope.app.cli.command import BAD_INPUT, DONE, Command
from draftscope.app.cli.report import print_json, print_summary
from draftscope.app.cli.tables import print_comparisons, print_table
from draftscope.app.errors import BadInputError
from draftscope.app.exports.table import csv_table
from draftscope.app.library import store
from draftscope.app.storage.files import MEGABYTE
from draftscope.app.storage.notices import notices
from draftscope.app.trace.conversation import begins_as_trace
from draftscope.app.trace.events import FORMAT
from draftscope.app.trace.file import CUT_SHORT, SUFFIX, load_header, load_trace, parse
from draftscope.app.trace.trace import Trace

if TYPE_CHECKING:
    from draftscope.app.servers.logs.log import EngineLog

_BESIDE_TRACES = {store.ENTRY, *store.SUFFIXES.values()} - {SUFFIX}  # which a wildcard in the library also matches


def _add_options(parser: ArgumentParser) -> None:
    paths = "A trace, a folder of traces, or an engine's log lines or metrics. - is standard input."
    parser.add_argument("paths", type=Path, nargs="+", metavar="PATH", help=f"{paths} Several give one table.")
    parser.add_argument("-k", type=int, metavar="N", help="The engine's guesses a round, if its log doesn't tell.")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="Print JSON, and nothing else.")
    formats.add_argument("--csv", action="store_true", help="Print the table of runs as CSV, and nothing else.")


def _names_the_trace_format(data: bytes) -> bool:
    """Whether it is meant as a trace, even a broken one, in any encoding."""
    return f'"{FORMAT}"'.encode() in data[:MEGABYTE].replace(b"\0", b"")


def _read(path: Path, k: int | None) -> "Trace | EngineLog":
    from draftscope.app.servers.logs import reading

    name = reading.input_name(path)
    data = reading.first_bytes(path, "trace or log")
    if _names_the_trace_format(data):
        is_file = path != reading.STANDARD_INPUT and path.is_file()  # a pipe can't be read again
        return load_trace(path) if is_file else parse(reading.decoded(data, name), name)
    try:
        return reading.read_log(reading.decoded(data, name), name).with_k(k)
    except reading.NoLogError as error:
        raise BadInputError(
            f"{name} isn't a Draftscope trace: its first line is no trace header. "
            f"Nor has it an engine's line on speculative decoding. {reading.what_is_read()}"
        ) from error


def _warn_of_unused_k(logs: Sequence["EngineLog"], k: int | None) -> None:
    if k is not None and not any(k in (log.given_k, log.k) for log in logs):
        cause = "the log tells its guesses a round" if logs else "a trace tells its guesses"
        notices.warning("-k had no effect, because %s.", cause)


def _print_one(path: Path, options: Namespace) -> None:
    read = _read(path, options.k)
    _warn_of_unused_k([] if isinstance(read, Trace) else [read], options.k)
    if not isinstance(read, Trace):
        print(json.dumps(read.as_json()) if options.json else "\n".join(read.in_words()))
        return
    if read.cut_short:
        print(CUT_SHORT, file=sys.stderr)
    if options.json:
        print_json(read)
    else:
        print(harmless(read.text), end="\n\n")
        print_summary(read)


def _is_pattern(path: Path) -> bool:
    """Shells on Windows leave wildcards to the program."""
    return not os.path.exists(path) and any(mark in str(path) for mark in "*?[")  # noqa: PTH110 (it never raises)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (it never raises)


def _created(path: Path) -> str:
    with suppress(BadInputError):  # reading it says what is wrong
        return load_header(path).created
    return ""


def _traces_in(folder: Path) -> list[Path]:
    """Oldest first."""
    traces = []
    for path in sorted(folder.glob(f"*{SUFFIX}")):
        if begins_as_trace(path):
            traces.append(path)
        else:
            notices.warning("%s can't be read as a trace, so it is left out.", path)
    if not traces:
        raise BadInputError(f"The folder {folder} holds no traces.")
    return sorted(traces, key=_created)


def _files_for(path: Path) -> list[Path]:
    if _is_folder(path):
        return _traces_in(path)
    if not _is_pattern(path):
        return [path]
    matches = sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207 (the pattern may be absolute)
    if not matches:
        raise BadInputError(f"No file matches {path}.")
    return [file for match in matches for file in _files_for(match)]


def _print_rows(rows: Sequence[RunRow]) -> None:
    paths = [Path(row["path"]) for row in rows]
    in_one_folder = len({path.parent for path in paths}) == 1
    columns = {"File": [path.name if in_one_folder else str(path) for path in paths]} | shown_columns(rows)
    figures = [place for place, heading in enumerate(columns) if is_figure(heading)]
    print_table([list(columns), *zip(*columns.values(), strict=True)], figures)
    if any(row["rounds_inferred"] for row in rows):
        print(f"\n{INFERRED_MARK} marks rounds that were inferred from arrival times.")


class _Table:
    """Takes in one file after another, and keeps only its row, so that thousands fit in memory."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._seen: set[str] = set()
        self.rows: list[RunRow] = []
        self.replies: list[LabelledReply] = []
        self.logs: list[EngineLog] = []
        self.status = DONE

    def add(self, path: Path) -> None:
        try:
            for file in _files_for(path):
                self._add_file(file)
        except BadInputError as error:
            self._complain(error)

    def _complain(self, error: BadInputError) -> None:
        print(harmless(str(error)), file=sys.stderr)
        self.status = BAD_INPUT

    def _add_file(self, path: Path) -> None:
        real = os.path.realpath(path)
        if real in self._seen or path.suffix in _BESIDE_TRACES:
            return
        self._seen.add(real)
        try:
            fields = self._fields(path)
        except BadInputError as error:
            self._complain(error)
            return
        row = dict.fromkeys(COLUMNS) | fields | {"path": str(path)}
        if self._options.json:
            print(json.dumps(row))
        self.rows.append({name: row[name] for name in COLUMNS})

    def _fields(self, path: Path) -> RunRow:
        read = _read(path, self._options.k)
        if not isinstance(read, Trace):
            self.logs.append(read)
            return read.as_json() | {"kind": "log"}
        if read.cut_short:
            notices.warning("%s: %s", path, CUT_SHORT)
        if reply := labelled_reply(read):
            self.replies.append(reply)
        return summarize(read) | about_run(read)


def _print_many(options: Namespace) -> int:
    table = _Table(options)
    for path in options.paths:
        table.add(path)
    if not table.rows:
        if table.status == DONE:
            raise BadInputError("None of these files is a trace or a log.")
        return table.status
    _warn_of_unused_k(table.logs, options.k)
    if options.csv:
        sys.stdout.buffer.write(csv_table(COLUMNS, (tuple(row.values()) for row in table.rows)))
        return table.status
    if not options.json:
        _print_rows(table.rows)
    print_comparisons(compare_labels(table.replies), options.json)
    return table.status


def stats(options: Namespace) -> int:
    first, *others = options.paths
    if others or options.csv or _is_folder(first) or _is_pattern(first):
        return _print_many(options)
    _print_one(first, options)
    return DONE


COMMANDS = [Command("stats", "Sum up saved runs, or what an engine logged about its guesses.", stats, _add_options)]
