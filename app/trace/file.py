"""The trace file: JSON Lines, a header first, only ever appended to."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import TracebackType

import msgspec

from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.storage.files import (
    MEGABYTE,
    destination,
    is_broken_pipe,
    partial_beside,
    read_text,
    refuse_to_replace,
    take_place,
    write_atomically,
)
from draftscope.app.storage.notices import notices
from draftscope.app.storage.privacy import create_file
from draftscope.app.trace.events import FORMAT, FORMAT_VERSION, UNFINISHED_STOPS, End, Event, Header
from draftscope.app.trace.migration import StoredEvent, TraceMigration, migrated_header
from draftscope.app.trace.trace import InconsistentTraceError, Trace

SUFFIX = ".jsonl"
MAX_BYTES = 500 * MEGABYTE
CUT_SHORT = "The file was cut short, so it opens up to its last whole round."

_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(StoredEvent)


class _Signature(msgspec.Struct):
    format: str
    version: int


def encode(trace: Trace) -> bytes:
    return _encoder.encode_lines(trace.events)


def save_trace(trace: Trace, path: Path) -> None:
    write_atomically(path, encode(trace))


def load_trace(path: Path) -> Trace:
    return _finished(loading(path))


def loading(path: Path) -> Generator[None, None, Trace]:
    """`load_trace` in short steps."""
    text = read_text(path, MAX_BYTES, "trace", may_be_cut=True)
    yield
    return (yield from _parsing(text, str(path)))


def _finished(steps: Generator[None, None, Trace]) -> Trace:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        trace: Trace = end.value
        return trace


def load_header(path: Path) -> Header:
    """Reads the first line alone, of a file as Draftscope wrote it."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return migrated_header(_parse_header(file.readline(MAX_BYTES), str(path)))
    except OSError as error:
        raise BadInputError(f"Can't read the trace {path}: {error.strerror}.") from error


def _parse_header(line: str, name: str) -> Header:
    try:
        signature = msgspec.json.decode(line, type=_Signature)
    except (msgspec.DecodeError, RecursionError):
        signature = None
    if signature is None or signature.format != FORMAT:
        raise BadInputError(f"{name} isn't a Draftscope trace: its first line is no trace header.")
    if signature.version > FORMAT_VERSION:
        raise BadInputError(
            f"{name} has trace format {signature.version}, and this Draftscope reads up to {FORMAT_VERSION}. "
            "Upgrade to a newer version to open it."
        )
    try:
        return msgspec.json.decode(line, type=Header)
    except msgspec.DecodeError as error:
        raise BadInputError(f"{name} is corrupt at line 1: {error}.") from error


def is_trace_file(path: Path) -> bool:
    """Whether a file is a trace, of any version, and however it was saved."""
    with suppress(BadInputError):
        return f'"{FORMAT}"' in read_text(path, MAX_BYTES, "file", may_be_cut=True).lstrip().partition("\n")[0]
    return False


def parse(text: str, name: str) -> Trace:
    return _finished(_parsing(text, name))


def _parsing(text: str, name: str) -> Generator[None, None, Trace]:
    lines = text.strip().split("\n")
    migration = TraceMigration(_parse_header(lines[0], name))
    last_line_cut = False
    for number, line in enumerate(lines[1:], 2):
        try:
            if line and not line.isspace():
                migration.append(_decoder.decode(line))
        except InconsistentTraceError as error:
            raise BadInputError(f"{name} is inconsistent at line {number}: {error}.") from error
        except (msgspec.DecodeError, RecursionError) as error:
            if number < len(lines) or isinstance(error, msgspec.ValidationError):
                raise BadInputError(f"{name} is corrupt at line {number}: {error}.") from error
            last_line_cut = True
        yield
    trace = migration.finish()
    trace.cut_short = last_line_cut or trace.end is None
    if trace.end is None:
        trace.append(End("error", trace.text, CUT_SHORT))
    return trace


class Journal:
    """Writes events as they happen, so that a crash or a kill loses none."""

    def __init__(self, path: Path, private: bool = False) -> None:
        self.path = path
        self.whole = False  # holds a run up to its end, and no half-written line
        self.end: End | None = None
        try:
            self._file = create_file(path, private, buffering=0)
        except OSError as error:
            raise DraftscopeError(f"Can't write to {path.parent}: {error.strerror}.") from error

    def write(self, event: Event) -> None:
        line = memoryview(_encoder.encode(event) + b"\n")
        self.whole = False
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            raise DraftscopeError(f"Can't write {self.path}: {error.strerror}.") from error
        if isinstance(event, End):
            self.end = event
        self.whole = self.end is not None

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._file.close()


def _replace_older(written: Path, path: Path) -> None:
    try:
        with written.open("ab") as file:
            os.fsync(file.fileno())
        take_place(written, path)
    except OSError as error:
        raise DraftscopeError(f"Can't replace {path}: {error.strerror}. The run is in {written}.") from error


@contextmanager
def saving(path: Path | None) -> Iterator[Callable[[Event], None]]:
    """Writes as the run goes. An older file is replaced only by a run that neither failed nor was interrupted."""
    if path is None:
        yield lambda event: None
        return
    refuse_to_replace(path, unless=is_trace_file, what="a Draftscope trace")
    path = destination(path)
    older_size = None
    with suppress(OSError):
        older_size = path.stat().st_size
    written = path if older_size is None else partial_beside(path, f".partial{path.suffix}")
    journal = Journal(written)
    undisturbed = False
    try:
        with journal:
            yield journal.write
        undisturbed = True
    except OSError as error:
        undisturbed = is_broken_pipe(error)  # only the printing failed
        raise
    finally:
        finished = journal.whole and journal.end is not None and journal.end.stop not in UNFINISHED_STOPS
        if written.stat().st_size == 0:
            with suppress(OSError):
                written.unlink()
        elif older_size and not (finished and undisturbed):
            notices.warning("The run didn't finish, so %s is unchanged. What there is of it is in %s.", path, written)
        elif written != path:
            _replace_older(written, path)
