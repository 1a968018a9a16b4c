"""The window writes each run here as it goes. What a dead process left behind is offered back."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from app.errors import DraftscopeError
from app.storage.paths import cache_folder
from app.trace.file import SUFFIX, Journal

_EARLIER_RUNS = 20


def _folder() -> Path:
    return cache_folder() / "unsaved"


def _owner(pid: int) -> str:
    """With its start time, since process numbers are used again."""
    return f"{pid}_{int(psutil.Process(pid).create_time())}"


def new_journal(run_id: str) -> Journal:
    try:
        _folder().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DraftscopeError(f"Can't create {_folder()}: {error.strerror}.") from error
    return Journal(_folder() / f"{_owner(os.getpid())}-{run_id}{SUFFIX}")


def _abandoned(path: Path) -> bool:
    owner = path.name.partition("-")[0]
    try:
        return _owner(int(owner.partition("_")[0])) != owner
    except (ValueError, psutil.Error):
        return True


def left_behind() -> list[Path]:
    return sorted(filter(_abandoned, _folder().glob(f"*{SUFFIX}")), key=lambda path: path.stat().st_mtime)


def adopt(path: Path) -> Path:
    """Makes a recovered run this process's, so that it is offered again only after another crash."""
    with suppress(OSError):
        return path.replace(path.with_name(f"{_owner(os.getpid())}-{path.name.partition('-')[2]}"))
    return path


def discard(paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()


def earlier_runs() -> list[Path]:
    """Of sittings that ended normally, newest first."""
    return sorted((cache_folder() / "earlier").glob(f"*{SUFFIX}"), reverse=True)


def shelve_own() -> None:
    with suppress(OSError):
        (cache_folder() / "earlier").mkdir(parents=True, exist_ok=True)
        for path in list(_folder().glob(f"{_owner(os.getpid())}-*")):
            when = time.strftime("%Y-%m-%d %H.%M.%S", time.localtime(path.stat().st_mtime))
            path.replace(cache_folder() / "earlier" / f"{when} {path.name.partition('-')[2]}")
    discard(earlier_runs()[_EARLIER_RUNS:])
