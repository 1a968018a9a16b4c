"""Reading text as people save it, and writing without ever leaving half a file."""

import codecs
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from app.errors import BadInputError, DraftscopeError

MEGABYTE = 1_000_000

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def read_text(path: Path, limit: int, what: str, may_be_cut: bool = False) -> str:
    """The file's text with plain newlines, whatever its encoding. `limit` is in bytes.

    With `may_be_cut`, half a character at the end is dropped.
    """
    too_large = BadInputError(f"The {what} {path} is larger than the limit of {limit / MEGABYTE:g} MB.")
    try:
        if path.stat().st_size > limit:
            raise too_large
        with path.open("rb") as file:
            data = file.read(limit + 1)  # a pipe reports no size
    except OSError as error:
        raise BadInputError(f"Can't read the {what} {path}: {error.strerror}.") from error
    if len(data) > limit:
        raise too_large
    text = _decode(data, may_be_cut)
    if text is None or "\0" in text:
        raise BadInputError(f"The {what} {path} is not a text file. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _likely_encodings(data: bytes) -> list[str]:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return [encoding]
    for high_bytes, encoding in ((data[1:200:2], "utf-16-le"), (data[0:200:2], "utf-16-be")):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return [encoding]
    return ["utf-8", "cp1252"]


def _decode(data: bytes, may_be_cut: bool) -> str | None:
    for encoding in _likely_encodings(data):
        with suppress(UnicodeError):
            return codecs.getincrementaldecoder(encoding)().decode(data, final=not may_be_cut)
    return None


def destination(path: Path) -> Path:
    """Where a write really goes. Replacing a link, a folder or a device would destroy it."""
    real = Path(os.path.realpath(path.expanduser()))
    if os.path.exists(real) and not real.is_file():  # noqa: PTH110 (Path.exists can raise)
        raise BadInputError(f"Can't write {path}: it exists, and isn't a regular file.")
    return real


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a new file that takes the place of `path` only once it is whole and on disk."""
    path = destination(path)
    partial = path.parent / f".{path.name}.{uuid.uuid4().hex[:8]}.part"
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise DraftscopeError(f"Can't write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
