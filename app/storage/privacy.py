"""File permissions for what holds a user's words. On Windows, the user's own folders are private already."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from draftscope.app.errors import DraftscopeError

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private(path: Path) -> None:
    """Takes away the access of other users. A link is left alone, since it may lead to a file that is shared."""
    with suppress(OSError):  # some file systems have no permissions
        mode = path.lstat().st_mode
        if os.name == "posix" and mode & _OTHERS and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_OTHERS)


def private_folder(folder: Path) -> Path:
    """Creates the folder for its owner alone, or closes the one that is there."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise DraftscopeError(f"Can't create {folder}: {error.strerror}.") from error
    make_private(folder.resolve())
    return folder


def create_file(path: Path, private: bool, buffering: int = -1) -> BinaryIO:
    """A new file. A private one is so from its first byte."""
    mode = 0o600 if private else 0o666
    return open(path, "xb", buffering, opener=lambda name, flags: os.open(name, flags, mode))
