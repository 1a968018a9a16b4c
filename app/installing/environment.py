"""A clone's `.venv`: making one that works, and how far it has been filled. This file also runs on Python 3.8."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from draftscope.app.errors import DraftscopeError
from draftscope.app.installing import pythons
from draftscope.app.installing.lock import locked
from draftscope.app.installing.systems import System, dotted, system_problem, this_system

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / ".venv"
LOCK = ROOT / ".venv.lock"  # outside, since the folder may be replaced under it

# Each includes those before it.
WINDOW, APP, TEST = STAGES = ("window", "app", "test")


def python() -> Path:
    return FOLDER / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def stamp(stage: str) -> Path:
    """The file that exists once the stage is installed in the versions that the clone now asks for."""
    wanted = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")))
    return FOLDER / f"installed-{stage}-{wanted.hexdigest()[:12]}"


def has(stage: str) -> bool:
    return any(stamp(each).exists() for each in STAGES[STAGES.index(stage) :])


def is_unfinished() -> bool:
    """Whether this process runs in an environment that the launcher has filled only as far as the window."""
    return Path(sys.prefix).resolve() == FOLDER.resolve() and has(WINDOW) and not has(APP)


def _working_python() -> pythons.Python | None:
    """The environment's Python, if it works. The one that it was made from may have been removed or replaced."""
    found = pythons.describe(python())
    site = Path(found.site_packages).resolve() if found else None
    return found if site and site.is_dir() and FOLDER.resolve() in site.parents else None


def _remove() -> None:
    if FOLDER.is_symlink() or FOLDER.is_file():
        FOLDER.unlink()
    elif FOLDER.exists():
        for done in FOLDER.glob("installed*"):  # first, in case the rest is interrupted
            done.unlink()
        shutil.rmtree(FOLDER)


def _made_with(base: pythons.Python) -> bool:
    """Makes the environment from this Python, and says whether it works.

    The command uses symlinks, which uv's and mise's Pythons need. Some of those also need their real path.
    """
    for program in dict.fromkeys((base.path, os.path.realpath(base.path))):
        _remove()
        subprocess.run([program, "-m", "venv", "--without-pip", str(FOLDER)], stdout=sys.stderr, check=False)
        if _working_python():
            return True
    _remove()
    return False


def _make(system: System) -> None:
    found = []
    for base in pythons.installed_pythons():
        found.append(base)
        if pythons.misfit(base, system) or not base.has_ensurepip or FOLDER in Path(base.path).parents:
            continue
        if FOLDER.exists():
            print(f"{FOLDER} doesn't work, so it is made anew.", file=sys.stderr)
        if len(found) > 1:
            print(f"Using Python {dotted(base.version)} from {base.path}.", file=sys.stderr)
        if _made_with(base):
            return
    raise DraftscopeError(pythons.advice(found, system))


def prepare(stage: str) -> None:
    """Makes sure that the environment starts, and either has this stage or can be given it."""
    if has(stage) and _working_python():
        return
    system = this_system()
    if problem := system_problem(system):
        raise DraftscopeError(problem)

    def fits() -> bool:
        found = _working_python()
        return found is not None and not pythons.misfit(found, system)

    try:
        if not fits():
            with locked(LOCK):
                if not fits():  # another launch may have made it meanwhile
                    _make(system)
    except OSError as error:
        raise DraftscopeError(
            f"Can't write {error.filename or FOLDER}: {error.strerror}. "
            "Close whatever uses it, or move the clone to a folder of your own."
        ) from error
