"""The library on disk: a file for each run or result."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.library.entries import Benchmark, Entry, Kind
from draftscope.app.results import Result, migrated_result
from draftscope.app.storage.files import write_atomically
from draftscope.app.storage.paths import data_folder
from draftscope.app.storage.privacy import create_file, private_folder
from draftscope.app.trace.file import SUFFIX, Journal, encode
from draftscope.app.trace.trace import Trace

SUFFIXES: dict[Kind, str] = {"run": SUFFIX, "result": ".result", "benchmark": ".benchmark"}
ENTRY = ".entry"

_LOCK = ".lock"
_OPEN = ".open"
_WATCHED_ID = re.compile(r"\d{4}-\d\d-\d\d-\d{6}-\d{4,}-[0-9a-f]+")


def library_folder() -> Path:
    """The library's folder, which may not exist yet."""
    return data_folder() / "library"


def writable_folder() -> Path:
    return private_folder(library_folder())


def path_of(entry_id: str, suffix: str) -> Path:
    return library_folder() / (Path(entry_id).name + suffix)


def run_path(entry_id: str) -> Path:
    return path_of(entry_id, SUFFIX)


def is_watched(entry_id: str) -> bool:
    """Whether it is a reply that the relay watched. Only the relay starts a name with the time."""
    return _WATCHED_ID.fullmatch(entry_id) is not None


def file_names() -> list[str]:
    with suppress(OSError):
        return os.listdir(library_folder())  # noqa: PTH208 (thousands of Paths would take ten times as long)
    return []


def run_ids() -> list[str]:
    return [name.removesuffix(SUFFIX) for name in file_names() if name.endswith(SUFFIX)]


def is_being_written(entry_id: str) -> bool:
    if not path_of(entry_id, _OPEN).exists():
        return False
    try:
        with FileLock(path_of(entry_id, _LOCK), timeout=0, mode=0o600):
            return False
    except Timeout:
        return True
    except OSError:  # nobody writes to a read-only library
        return False


def remove(entry_id: str, *suffixes: str) -> None:
    for suffix in suffixes:
        with suppress(OSError):
            path_of(entry_id, suffix).unlink()


@contextmanager
def recording(run_id: str) -> Iterator[Journal]:
    """A journal that writes a run into the library. A marker that outlives its lock shows that the writer died."""
    folder = writable_folder()
    try:
        lock = FileLock(path_of(run_id, _LOCK), mode=0o600).acquire()
        create_file(path_of(run_id, _OPEN), private=True).close()
    except OSError as error:
        raise DraftscopeError(f"Can't write to {folder}: {error.strerror}.") from error
    try:
        with lock, Journal(run_path(run_id), private=True) as journal:
            yield journal
    finally:
        remove(run_id, _OPEN, _LOCK)


def take_interrupted() -> list[str]:
    """The runs whose process died while writing them. Each is reported once."""
    marked = [name.removesuffix(_OPEN) for name in file_names() if name.endswith(_OPEN)]
    dead = [entry_id for entry_id in marked if not is_being_written(entry_id)]
    for entry_id in dead:
        remove(entry_id, _OPEN, _LOCK)
    return [entry_id for entry_id in dead if run_path(entry_id).exists()]


def add_run(trace: Trace) -> str:
    writable_folder()
    write_atomically(run_path(trace.header.run_id), encode(trace), private=True)
    return trace.header.run_id


def add_measurement(measurement: Result | Benchmark) -> None:
    name = uuid.uuid4().hex[:12] + SUFFIXES["result" if isinstance(measurement, Result) else "benchmark"]
    write_atomically(writable_folder() / name, msgspec.json.encode(measurement), private=True)


def load_measurement(entry: Entry) -> Result | Benchmark:
    path = path_of(entry.id, SUFFIXES[entry.kind])
    try:
        data = path.read_bytes()
        if entry.kind == "result":
            return migrated_result(msgspec.json.decode(data, type=Result))
        return msgspec.json.decode(data, type=Benchmark)
    except (OSError, msgspec.DecodeError) as error:
        raise BadInputError(f"Can't read {path}: {error}.") from error
