"""The disk cache, for whatever is slow to work out and can be worked out again.

An entry is served only to the code that wrote it, and only while the files that it came from are unchanged.
One that is damaged counts as missing, and one that can't be written is done without. Each is a file that is
replaced whole, so several processes can share the cache without a lock: the last writer wins.
"""

import math
import shutil
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from draftscope.app.errors import DraftscopeError
from draftscope.app.storage.files import write_atomically
from draftscope.app.storage.provenance import DIGEST_CHARACTERS, code_stamp, digest

Value = TypeVar("Value")

_SUFFIX = ".entry"
_CHECKSUM_BYTES = 4
_DAY_SECONDS = 24 * 3600
# Other code's entries are kept for a while, since a second install may still use them.
_OTHERS_KEPT = 3
_OTHERS_KEPT_DAYS = 30
_PREFIX = "draftscope-"  # the folder may be one that the user shares with other programs


class _Stored(msgspec.Struct, array_like=True):
    inputs: str
    value: msgspec.Raw


def files_stamp(paths: Iterable[Path]) -> str:
    """A digest that changes when any of these files does. It reads none of them."""
    statuses = {path: path.stat() for path in paths}
    return digest([(path.name, path.resolve(), each.st_size, each.st_mtime_ns) for path, each in statuses.items()])


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)


def _age_in_days(path: Path) -> float:
    with suppress(OSError):
        return (time.time() - path.stat().st_mtime) / _DAY_SECONDS
    return math.inf


def _read(path: Path, kind: type[Value], inputs: str | None) -> Value | None:
    with suppress(OSError, msgspec.DecodeError):
        data = memoryview(path.read_bytes())
        if _checksum(data[_CHECKSUM_BYTES:]) == data[:_CHECKSUM_BYTES]:
            stored = msgspec.msgpack.decode(data[_CHECKSUM_BYTES:], type=_Stored)
            if inputs in (None, stored.inputs):
                return msgspec.msgpack.decode(stored.value, type=kind)
    return None


def _drop_old_code(current: Path) -> None:
    folders = current.parent.glob(_PREFIX + "[0-9a-f]" * DIGEST_CHARACTERS)
    others = sorted((folder for folder in folders if folder != current), key=_age_in_days)
    for place, folder in enumerate(others):
        if place >= _OTHERS_KEPT or _age_in_days(folder) > _OTHERS_KEPT_DAYS:
            shutil.rmtree(folder, ignore_errors=True)


@dataclass(frozen=True)
class CacheEntry(Generic[Value]):
    """The place of one value, which may be empty."""

    path: Path
    kind: type[Value]
    inputs: str

    def read(self) -> Value | None:
        return _read(self.path, self.kind, self.inputs)

    def age_in_days(self) -> float:
        return _age_in_days(self.path)

    def write(self, value: Value) -> None:
        data = msgspec.msgpack.encode((self.inputs, value))
        with suppress(OSError, DraftscopeError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, _checksum(data) + data)
            _drop_old_code(self.path.parent)

    def forget(self) -> None:
        with suppress(OSError):
            self.path.unlink()


class DiskCache(Generic[Value]):
    """Values of one type in one folder. `code` stamps the code that they depend on, by default all of the app."""

    def __init__(self, folder: Path, kind: type[Value], code: str | None = None) -> None:
        self._folder = folder / f"{_PREFIX}{code or code_stamp()}"
        self._kind = kind

    def entry(self, subject: object, inputs: str = "") -> CacheEntry[Value]:
        """The entry about a subject, told apart by its repr. `inputs` is the `files_stamp` of what it comes from."""
        return CacheEntry(self._folder / f"{digest(subject)}{_SUFFIX}", self._kind, inputs)

    def values(self) -> list[Value]:
        """All values that this code has written, even from files that have changed since, for reports."""
        values = (_read(path, self._kind, None) for path in self._folder.glob(f"*{_SUFFIX}"))
        return [value for value in values if value is not None]


def forget_entries(folder: Path) -> None:
    """Empties every cache in or under this folder."""
    for path in folder.rglob(f"*{_SUFFIX}"):
        path.unlink(missing_ok=True)
