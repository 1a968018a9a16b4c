"""The zip in which an app hands out all of a user's chats."""

import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.storage.files import MEGABYTE, read_text

# ChatGPT's and Claude's, then llama.cpp's. macOS adds hidden twins when it packs a folder.
_CHAT_FILE = re.compile(r"(.*/)?(conversations(-\d+)?\.json|[^./][^/]*_conv_[^/]*\.jsonl)")
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # the others unpack without a limit


def is_chat_export(path: Path) -> bool:
    with suppress(zipfile.BadZipFile, OSError, ValueError, NotImplementedError), zipfile.ZipFile(path) as archive:
        return any(map(_CHAT_FILE.fullmatch, archive.namelist()))
    return False


def _unpacked(path: Path, limit: int, what: str) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.infolist() if _CHAT_FILE.fullmatch(each.filename)]
        if sum(member.file_size for member in members) > limit:
            raise BadInputError(f"The {what} {path} unpacks to more than the limit of {limit / MEGABYTE:g} MB.")
        texts = []
        for member in members:
            if member.compress_type not in _BOUNDED_METHODS:
                raise NotImplementedError("its compression isn't Deflate")
            with archive.open(member) as file:
                texts.append(file.read(member.file_size).decode("utf-8-sig"))
        return texts


def read_text_or_export(path: Path, limit: int, what: str) -> str:
    """A file's text, or that of the chat files in a zip, one after another."""
    try:
        texts = _unpacked(path, limit, what) if path.is_file() and zipfile.is_zipfile(path) else []
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        raise BadInputError(f"Can't unpack the {what} {path}: {error}.") from error
    return "\n".join(texts) if texts else read_text(path, limit, what)
