"""Reading text as people save it, and writing without ever leaving half a file."""

import codecs
import errno
import glob
import io
import os
import re
import shutil
import stat
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import chardet

from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.storage.notices import notices
from draftscope.app.storage.privacy import create_file, make_private

MEGABYTE = 1_000_000
PARTIAL_SUFFIX = ".part"

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# One Latin code page only: among several, a short Windows-1252 file such as "naïve" is misread.
_CODE_PAGES = ("cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5")
_FORMAT_NAMES = {
    "pdf": "a PDF document",
    "wordprocessingml": "a Word document",
    "spreadsheet": "a spreadsheet",
    "opendocument": "an OpenDocument file",
    "parquet": "a Parquet file",
    "arrow": "an Arrow file",
    "sqlite": "an SQLite database",
    "gzip": "a gzip archive",
    "zip": "a ZIP archive",
    "image/": "an image",
}
_UNWRITTEN = bytes(8)  # text never has this many NULs in a row, even in UTF-32
_BLOCK_BYTES = 1 << 16
_PARTIAL_NAME_CHARACTERS = 50  # of up to four bytes each, which leaves room in a name of 255
_ON_WINDOWS = sys.platform == "win32"
_BARRED_ON_WINDOWS = re.compile(r'[<>:"|?*]')  # after a colon, the data would go into a hidden stream of another file
_PAUSES_WHILE_OPEN = (0.01, 0.03, 0.1, 0.3, 0.6)  # a virus scanner or another of our windows holds a file briefly


def _read_bytes(path: Path, limit: int, what: str) -> bytes:
    too_large = BadInputError(f"The {what} {path} is larger than the limit of {limit / MEGABYTE:g} MB.")
    try:
        if (size := path.stat().st_size) > limit:
            raise too_large
        with path.open("rb") as file:
            data = file.read(size + 1)  # not the limit, since Windows commits all the memory that is asked for
            if len(data) > size:  # a pipe reports no size
                data += file.read(limit - size)
    except OSError as error:
        raise BadInputError(f"Can't read the {what} {path}: {error.strerror}.") from error
    if len(data) > limit:
        raise too_large
    return data


def _encoding(data: bytes, name: str) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_UNICODE + _CODE_PAGES)
    media_type = found["mime_type"] or ""
    if not found["encoding"] and media_type != "application/octet-stream":
        kind = next((name for part, name in _FORMAT_NAMES.items() if part in media_type), f"of type {media_type}")
        raise BadInputError(f"{name} is {kind}, not a text file. Save it as plain text.")
    encoding = found["encoding"] or "utf-8"  # chardet names none for text with terminal colour codes
    if not encoding.lower().startswith(("utf", "ascii")):
        notices.warning(
            "%s isn't valid Unicode, so it was read as %s. If that is wrong, save it as UTF-8.", name, encoding
        )
    return encoding


def text_blocks(path: Path, limit: int, what: str, may_be_cut: bool = False) -> "TextBlocks":
    return TextBlocks(_read_bytes(path, limit, what), f"The {what} {path}", may_be_cut)


class TextBlocks:
    """A file's text with plain newlines, decoded a block at a time, since a str can take four times the bytes."""

    def __init__(self, data: bytes, name: str, may_be_cut: bool) -> None:
        self._name = name
        self._may_be_cut = may_be_cut
        self._data = data.partition(_UNWRITTEN)[0].rstrip(b"\0") if may_be_cut else data
        self._padding = data[len(self._data) : len(self._data) + 3]  # may complete a UTF-16 or UTF-32 character
        self._encoding = _encoding(self._data, name)

    def __iter__(self) -> Iterator[str]:
        characters = codecs.getincrementaldecoder(self._encoding)()
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        try:
            for start in range(0, len(self._data), _BLOCK_BYTES):
                block = decoder.decode(self._data[start : start + _BLOCK_BYTES])
                if start == 0 and block.startswith("{\\rtf"):
                    raise BadInputError(f"{self._name} is an RTF document. Save it as plain text.")
                if "\0" in block:
                    raise BadInputError(f"{self._name} is not a text file: it holds NUL bytes. Save it as UTF-8.")
                yield block
            if self._may_be_cut:
                characters.errors = "ignore"
            yield decoder.decode(self._padding, final=True).rstrip("\0")
        except UnicodeError as error:
            raise BadInputError(f"{self._name} is not a text file, or is damaged. Save it as UTF-8.") from error


def read_text(path: Path, limit: int, what: str, may_be_cut: bool = False) -> str:
    """The file's text with plain newlines, whatever its encoding. `limit` is in bytes.

    With `may_be_cut`, the text ends before half a character, or before the NULs that a power loss leaves.
    """
    return "".join(text_blocks(path, limit, what, may_be_cut))


def destination(path: Path) -> Path:
    """Where a write really goes. Renaming over a link, a device or a read-only file would destroy it."""
    if _ON_WINDOWS and (barred := _BARRED_ON_WINDOWS.search(path.name)):
        raise BadInputError(f"Can't write {path}: on Windows, a file's name can't contain {barred[0]}")
    real = Path(os.path.realpath(path.expanduser()))
    with suppress(OSError):
        mode = real.stat().st_mode
        if not stat.S_ISREG(mode):
            raise BadInputError(f"Can't write {path}: it exists, and isn't a regular file.")
        if not (mode & 0o222 and os.access(real, os.W_OK)):
            raise BadInputError(f"Can't write {path}: it is read-only.")
    return real


def refuse_to_replace(path: Path, unless: Callable[[Path], bool], what: str) -> None:
    """Refuses to overwrite another kind of file, since a command can't ask.

    `unless` tells whether a file is `what` the command writes.
    """
    real = destination(path)
    with suppress(OSError):  # it is missing, or writing it says what is wrong
        if real.stat().st_size > 0 and not (os.access(real, os.R_OK) and unless(real)):
            raise BadInputError(f"{path} exists, and isn't {what}, so it is left as it is. Give another name.")


def partial_beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.stem[:_PARTIAL_NAME_CHARACTERS]}.{uuid.uuid4().hex[:6]}{suffix}")


def remove_partials(path: Path) -> None:
    """Removes what `replacing(path)` leaves behind if its process is killed."""
    real = Path(os.path.realpath(path.expanduser()))
    start = Path(f".{real.name}").stem[:_PARTIAL_NAME_CHARACTERS]
    with suppress(OSError):
        for partial in real.parent.glob(f"{glob.escape(start)}.{'[0-9a-f]' * 6}{PARTIAL_SUFFIX}"):
            partial.unlink()


def take_place(new: Path, path: Path) -> None:
    """Keeps the permissions of the file that is replaced."""
    with suppress(OSError):
        shutil.copymode(path, new)
    for pause in (*_PAUSES_WHILE_OPEN, None):
        try:
            new.replace(path)
            return
        except PermissionError as error:
            if not _ON_WINDOWS:
                raise
            if pause is None:  # Windows only says "Access is denied"
                raise PermissionError(errno.EACCES, "another program has it open") from error
            time.sleep(pause)


def is_broken_pipe(error: BaseException) -> bool:
    """Whether the reader of standard output, such as `head`, has gone. Windows calls that an invalid argument."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (_ON_WINDOWS and invalid and not sys.stdout.isatty())


@contextmanager
def replacing(path: Path, private: bool = False, durable: bool = True) -> Iterator[BinaryIO]:
    """Yields a new file that takes the place of `path` only once it is whole and, if `durable`, on disk."""
    path = destination(path)
    partial = partial_beside(path.with_name(f".{path.name}"), PARTIAL_SUFFIX)
    try:
        with create_file(partial, private) as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        if private:
            make_private(path)  # whose permissions the new file takes
        take_place(partial, path)
    except OSError as error:
        raise DraftscopeError(f"Can't write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, data: bytes, private: bool = False, durable: bool = True) -> None:
    with replacing(path, private, durable) as file:
        file.write(data)
