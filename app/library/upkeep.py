"""The library's upkeep: taking in the first release's runs, keeping it private, and clearing watched chats."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from draftscope.app.errors import DraftscopeError
from draftscope.app.library import index, store
from draftscope.app.library.entries import Entry
from draftscope.app.storage.files import PARTIAL_SUFFIX, write_atomically
from draftscope.app.storage.paths import cache_folder
from draftscope.app.storage.privacy import make_private
from draftscope.app.trace.file import SUFFIX

_RELEASE_1_FOLDERS = ("unsaved", "earlier")
_DAY_S = 24 * 3600


def _adopt(source: Path) -> None:
    """Moves a run into the library.

    The source goes only once its copy is whole and on disk, so a kill at any point loses nothing.
    """
    data = source.read_bytes()
    facts = source.stat()
    names = (source.stem if number == 1 else f"{source.stem}-{number}" for number in count(1))
    # A file that holds only its beginning is a copy that was cut off.
    path = next(path for path in map(store.run_path, names) if not path.exists() or data.startswith(path.read_bytes()))
    store.writable_folder()
    write_atomically(path, data, private=True)
    os.utime(path, (facts.st_atime, facts.st_mtime))
    source.unlink()


def adopting_older_runs() -> Iterator[None]:
    """Moves in the runs that the first release kept in the cache folder, which may be on another file system."""
    for folder in _RELEASE_1_FOLDERS:
        for path in (cache_folder() / folder).glob(f"*{SUFFIX}"):
            with suppress(OSError, DraftscopeError):  # the next launch tries again
                _adopt(path)
            yield


def closing_to_others() -> Iterator[None]:
    """Makes the library private, and removes what a killed process left half written, since no list shows it."""
    folder = store.library_folder()
    make_private(folder.resolve())
    for name in store.file_names():
        path = folder / name
        make_private(path)
        with suppress(OSError):
            if name.startswith(".") and name.endswith(PARTIAL_SUFFIX) and path.stat().st_mtime < time.time() - _DAY_S:
                path.unlink()
        yield


def is_expired(entry: Entry, days: int) -> bool:
    """Whether it is a watched reply of at least this age, which the user has neither pinned nor renamed."""
    if entry.is_marked or not store.is_watched(entry.id):
        return False
    try:
        return time.time() - datetime.fromisoformat(entry.created).timestamp() >= days * _DAY_S
    except (ValueError, OverflowError, OSError):
        return False


def clearing_watched(days: int) -> Iterator[Entry | None]:
    """Yields each entry that it deletes, and None for each that it keeps. A reply takes its replays along."""
    cleared = set()
    for entry in index.listed(watched_only=True):
        if is_expired(entry, days) and index.delete(entry):
            cleared.add(entry.id.rpartition("-")[2])
            yield entry
        else:
            yield None
    for entry_id in store.run_ids() if cleared else ():
        own = None if store.is_watched(entry_id) else index.entry_of(entry_id)
        yield own if own and own.replayed in cleared and not own.is_marked and index.delete(own) else None
