"""Walking a user's own folders, in search of models."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

# So that a home folder or a whole disk, given by mistake, doesn't keep the picker waiting.
_MAX_DEPTH = 4
_MAX_FOLDERS = 5000


def folders_around(model: str) -> list[Path]:
    """The folder that holds a model's file or folder, if the model is named by its path."""
    path = os.path.abspath(os.path.expanduser(model.strip()))  # noqa: PTH100, PTH111 (pathlib's raise for a bad name)
    return [Path(path).parent] if model.strip() and os.path.exists(path) else []  # noqa: PTH110


def files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, files in islice(os.walk(folder, followlinks=True), _MAX_FOLDERS):
        deeper = len(Path(parent).parts) - len(folder.parts) < _MAX_DEPTH
        folders[:] = sorted(name for name in folders if deeper and not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files))
