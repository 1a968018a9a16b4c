"""The library on disk: a file for each run or result, and beside it a small entry that describes it."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout
from msgspec.structs import replace

from app.errors import BadInputError, DraftscopeError
from app.experiments.results import Result
from app.library.entries import Benchmark, Entry, Kind, describe_benchmark, describe_result, describe_run
from app.storage.files import write_atomically
from app.storage.paths import cache_folder, data_folder
from app.trace.file import SUFFIX, Journal, load_trace, save_trace
from app.trace.trace import Trace

_SUFFIXES: dict[Kind, str] = {"run": SUFFIX, "result": ".result", "benchmark": ".benchmark"}
_ENTRY, _LOCK, _OPEN = ".entry", ".lock", ".open"
_RELEASE_1_FOLDERS = ("unsaved", "earlier")


def library_folder() -> Path:
    folder = data_folder() / "library"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DraftscopeError(f"Can't create {folder}: {error.strerror}.") from error
    return folder


def _path(entry_id: str, suffix: str) -> Path:
    return library_folder() / (Path(entry_id).name + suffix)


def run_path(entry_id: str) -> Path:
    return _path(entry_id, SUFFIX)


def _is_being_written(entry_id: str) -> bool:
    if not _path(entry_id, _OPEN).exists():
        return False
    try:
        with FileLock(_path(entry_id, _LOCK), timeout=0):
            return False
    except Timeout:
        return True


def _remove(entry_id: str, *suffixes: str) -> None:
    for suffix in suffixes:
        with suppress(OSError):
            _path(entry_id, suffix).unlink()


@contextmanager
def recording(run_id: str) -> Iterator[Journal]:
    """A run is written into the library as it goes. A marker that outlives its lock shows that the writer died."""
    try:
        lock = FileLock(_path(run_id, _LOCK)).acquire()
        _path(run_id, _OPEN).touch()
    except OSError as error:
        raise DraftscopeError(f"Can't write to {library_folder()}: {error.strerror}.") from error
    try:
        with lock, Journal(run_path(run_id)) as journal:
            yield journal
    finally:
        _remove(run_id, _OPEN, _LOCK)


def take_interrupted() -> list[str]:
    """The runs whose process died while writing them. Each is reported once."""
    dead = [marker.stem for marker in library_folder().glob(f"*{_OPEN}") if not _is_being_written(marker.stem)]
    for entry_id in dead:
        _remove(entry_id, _OPEN, _LOCK)
    return [entry_id for entry_id in dead if run_path(entry_id).exists()]


def adopt_older_runs() -> None:
    """The first release kept runs in the cache folder."""
    for folder in _RELEASE_1_FOLDERS:
        for path in (cache_folder() / folder).glob(f"*{SUFFIX}"):
            with suppress(OSError):
                if not run_path(path.stem).exists():
                    shutil.move(path, run_path(path.stem))


def add_run(trace: Trace) -> str:
    save_trace(trace, run_path(trace.header.run_id))
    return trace.header.run_id


def add_measurement(measurement: Result | Benchmark) -> None:
    suffix = _SUFFIXES["result" if isinstance(measurement, Result) else "benchmark"]
    write_atomically(_path(uuid.uuid4().hex[:12], suffix), msgspec.json.encode(measurement))


def load(entry: Entry) -> Trace | Result | Benchmark:
    path = _path(entry.id, _SUFFIXES[entry.kind])
    if entry.kind == "run":
        return load_trace(path)
    try:
        data = path.read_bytes()
        return (
            msgspec.json.decode(data, type=Result)
            if entry.kind == "result"
            else msgspec.json.decode(data, type=Benchmark)
        )
    except (OSError, msgspec.DecodeError) as error:
        raise BadInputError(f"Can't read {path}: {error}.") from error


def _described(stored: Entry) -> Entry:
    try:
        content = load(stored)
    except DraftscopeError as error:
        return Entry(kind=stored.kind, name="Damaged", results=str(error))
    if isinstance(content, Trace):
        return describe_run(content)
    return describe_result(content) if isinstance(content, Result) else describe_benchmark(content)


def _entry(path: Path, kind: Kind) -> Entry:
    stored, facts = Entry(), path.stat()
    with suppress(OSError, msgspec.DecodeError):
        stored = msgspec.json.decode(_path(path.stem, _ENTRY).read_bytes(), type=Entry)
    stored = replace(stored, id=path.stem, kind=kind)
    if stored.size == facts.st_size:
        return stored
    fresh = _described(stored)
    entry = replace(
        fresh,
        id=stored.id,
        name=stored.name if stored.renamed else fresh.name,
        created=fresh.created or datetime.fromtimestamp(facts.st_mtime, UTC).isoformat(timespec="seconds"),
        pinned=stored.pinned,
        renamed=stored.renamed,
        size=facts.st_size,
    )
    with suppress(DraftscopeError):  # it is then only described again
        update(entry)
    return entry


def entries() -> list[Entry]:
    """Pinned ones first, and then the newest."""
    found = []
    for kind, suffix in _SUFFIXES.items():
        for path in library_folder().glob(f"*{suffix}"):
            with suppress(OSError):  # another window may have deleted it
                if not _is_being_written(path.stem):
                    found.append((_entry(path, kind), path.stat().st_mtime))
    found.sort(key=lambda each: (each[0].pinned, each[0].created, each[1]), reverse=True)
    return [entry for entry, _ in found]


def update(entry: Entry, **changes: Any) -> None:
    write_atomically(_path(entry.id, _ENTRY), msgspec.json.encode(replace(entry, **changes)))


def delete(entry: Entry) -> None:
    try:
        _path(entry.id, _SUFFIXES[entry.kind]).unlink(missing_ok=True)
    except OSError as error:
        raise DraftscopeError(f"Can't delete {entry.name}: {error.strerror}.") from error
    _remove(entry.id, _ENTRY)
