"""The library's index: beside each run or result, a small entry that describes it and holds the user's marks.

What takes long is a generator that yields often, so that the window can do it between its frames.
"""

import os
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from draftscope.app.errors import DraftscopeError
from draftscope.app.library import store
from draftscope.app.library.entries import (
    ENTRY_VERSION,
    Entry,
    Kind,
    describe_benchmark,
    describe_header,
    describe_result,
    describe_run,
)
from draftscope.app.results import Result
from draftscope.app.storage.files import write_atomically
from draftscope.app.trace.file import load_header, loading
from draftscope.app.trace.trace import Trace

_KINDS = {suffix: kind for kind, suffix in store.SUFFIXES.items()}
_decoder = msgspec.json.Decoder(Entry)


def _stored(entry_id: str) -> Entry | None:
    with suppress(OSError, msgspec.DecodeError):
        return _decoder.decode(store.path_of(entry_id, store.ENTRY).read_bytes())
    return None


def _write(entry: Entry) -> None:
    """Stores an entry. Only the user's marks are worth waiting for the disk: the rest can be described again."""
    path = store.path_of(entry.id, store.ENTRY)
    write_atomically(path, msgspec.json.encode(entry), private=True, durable=entry.is_marked)


def _in_place_of(before: Entry, description: Entry) -> Entry:
    return replace(
        description,
        id=before.id,
        name=before.name if before.renamed else description.name,
        created=description.created or before.created,
        pinned=before.pinned,
        renamed=before.renamed,
        size=before.size,
        modified=before.modified,
    )


def _listed(entry_id: str, kind: Kind) -> Entry:
    path = store.path_of(entry_id, store.SUFFIXES[kind])
    facts = path.stat()
    stored = _stored(entry_id)
    written = datetime.fromtimestamp(facts.st_mtime, UTC).isoformat(timespec="seconds")
    entry = replace(stored or Entry(created=written), id=entry_id, kind=kind, modified=facts.st_mtime)
    if entry.size != facts.st_size:
        entry = replace(entry, size=facts.st_size, version=0)
    if not entry.is_described and kind == "run":
        with suppress(DraftscopeError):  # describing it says what is wrong
            return _in_place_of(entry, replace(describe_header(load_header(path)), results=entry.results))
    return entry


def entry_of(entry_id: str, kind: Kind = "run") -> Entry | None:
    """None if it is being written, or has gone. No more than a run's first line is read for this."""
    with suppress(OSError):  # another window may have deleted it
        if not store.is_being_written(entry_id):
            return _listed(entry_id, kind)
    return None


def listed(watched_only: bool = False) -> Iterator[Entry]:
    """Everything but runs that are being written."""
    for name in store.file_names():
        entry_id, suffix = os.path.splitext(name)  # noqa: PTH122
        is_wanted = suffix in _KINDS and (store.is_watched(entry_id) or not watched_only)
        if is_wanted and (entry := entry_of(entry_id, _KINDS[suffix])):
            yield entry


def describing(entry: Entry) -> Generator[None, None, Entry]:
    """Reads the whole file for its results, and stores and returns the entry that has them."""
    try:
        if entry.kind == "run":
            description = describe_run((yield from loading(store.run_path(entry.id))))
        elif isinstance(measurement := store.load_measurement(entry), Result):
            description = describe_result(measurement)
        else:
            description = describe_benchmark(measurement)
    except DraftscopeError as error:
        # Not stored, since the cause may pass.
        return _in_place_of(entry, Entry(kind=entry.kind, name="Damaged", results=str(error)))
    return _store_described(entry, description)


def describe_written(entry_id: str, trace: Trace) -> None:
    """Stores the entry of a run that was just written, so that its file needn't be read for it."""
    if entry := entry_of(entry_id):
        _store_described(entry, describe_run(trace))


def _store_described(entry: Entry, description: Entry) -> Entry:
    described = _in_place_of(_with_stored_marks(entry), replace(description, version=ENTRY_VERSION))
    with suppress(DraftscopeError):  # it is then only described again
        if store.path_of(entry.id, store.SUFFIXES[entry.kind]).exists():
            _write(described)
    return described


def _with_stored_marks(entry: Entry) -> Entry:
    """The entry with its marks as on disk: another window may have pinned or renamed it since it was listed."""
    stored = _stored(entry.id)
    if stored is None:
        return entry
    name = stored.name if stored.renamed else entry.name
    return replace(entry, name=name, pinned=stored.pinned, renamed=stored.renamed)


def mark(entry: Entry, **marks: Any) -> Entry:
    marked = replace(_with_stored_marks(entry), **marks)
    _write(marked)
    return marked


def delete(entry: Entry) -> bool:
    """Deletes an entry and its file. False if it is pinned, and so stays."""
    if _with_stored_marks(entry).pinned:
        return False
    try:
        store.path_of(entry.id, store.SUFFIXES[entry.kind]).unlink(missing_ok=True)
    except OSError as error:
        raise DraftscopeError(f"Can't delete {entry.name}: {error.strerror}.") from error
    store.remove(entry.id, store.ENTRY)
    return True
