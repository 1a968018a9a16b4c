"""Finding a Python for which every pinned dependency has a wheel. This file also runs on Python 3.8."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from draftscope.app.installing.systems import System, dotted

VERSIONS = ((3, 11), (3, 12), (3, 13), (3, 14))

_PATIENCE_S = 60  # a virus scanner can hold up a program's first start
_DESCRIBE = """
import importlib.util, json, os, platform, sys, sysconfig
print(json.dumps([
    sys.executable, sys.version_info[:2], sys.implementation.name, bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    sysconfig.get_platform() if os.name == "nt" else platform.machine() if sys.maxsize > 2**32 else "32-bit",
    importlib.util.find_spec("ensurepip") is not None, sysconfig.get_path("purelib"),
]))
"""
# Where pyenv, uv, mise, Homebrew and python.org put Pythons that may not be on the PATH.
_IN_HOME = (
    ".pyenv/versions/3.*/bin/python3",
    ".local/share/uv/python/cpython-3.*/bin/python3",
    ".local/share/mise/installs/python/3.*/bin/python3",
    "AppData/Roaming/uv/python/cpython-3.*/python.exe",
    "AppData/Local/Programs/Python/Python3*/python.exe",
)
_IN_ROOT = (
    "opt/homebrew/opt/python@3.*/libexec/bin/python3",
    "Library/Frameworks/Python.framework/Versions/3.*/bin/python3",
)


class Python(NamedTuple):
    path: str
    version: tuple[int, ...]
    implementation: str
    free_threaded: bool
    built_for: str
    has_ensurepip: bool
    site_packages: str


def describe(program: str | Path) -> Python | None:
    """What a Python says of itself, or None if it doesn't start."""
    with suppress(OSError, ValueError, IndexError, subprocess.SubprocessError):
        command = [str(program), "-I", "-c", _DESCRIBE]
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_S, check=True)
        path, version, *rest = json.loads(answer.stdout.splitlines()[-1])
        return Python(path, tuple(version), *rest)
    return None


def misfit(python: Python, system: System) -> str | None:
    """Why the pinned packages can't be installed for it, if they can't."""
    name = f"Python {dotted(python.version)}"
    if python.built_for == "win-arm64":
        return f"{name} is built for Windows on Arm, for which PyPI has no torch"
    if python.built_for != ("win-amd64" if system.name == "win32" else system.processor):
        return f"{name} is built for {python.built_for}, for which there is no torch"
    if python.implementation != "cpython" or python.free_threaded:
        return (
            f"{name} is {'free-threaded' if python.free_threaded else python.implementation}, for which there is no Qt"
        )
    if python.version < VERSIONS[0]:
        return f"{name} is too old"
    if python.version > VERSIONS[-1]:
        return f"{name} is too new for the tested version of torch"
    return None


def _known_to_windows() -> list[str]:
    with suppress(OSError, subprocess.SubprocessError):
        listing = subprocess.run(["py", "-0p"], capture_output=True, timeout=_PATIENCE_S, check=False).stdout
        return re.findall(r"[A-Za-z]:\\.*\.exe", listing.decode("mbcs", errors="replace"))
    return []


def _programs() -> Iterator[str]:
    yield sys.executable
    if os.name == "nt":
        yield from _known_to_windows()
    names = [*(f"python{dotted(version)}" for version in VERSIONS), "python3", "python"]
    yield from filter(None, map(shutil.which, names))
    for folder, patterns in ((Path.home(), _IN_HOME), (Path("/"), _IN_ROOT)):
        for pattern in patterns:
            yield from map(str, sorted(folder.glob(pattern)))


def installed_pythons() -> Iterator[Python]:
    """The Pythons on this machine, the running one first."""
    return filter(None, map(describe, _programs()))


def advice(found: list[Python], system: System) -> str:
    """What to install, when none of these will do."""
    for python in found:
        if not misfit(python, system) and not python.has_ensurepip:
            return (
                f"{python.path} can't make an environment with pip in it. "
                f"On Debian or Ubuntu: sudo apt install python{dotted(python.version)}-venv"
            )
    newest = dotted(VERSIONS[-1])
    ways = {
        "win32": f"the x64 installer from python.org, or `winget install Python.Python.{newest} --architecture x64`",
        "darwin": f"the installer from python.org, or `brew install python@{newest}`",
    }
    way = ways.get(system.name, f"your distribution's python{newest} package, or `uv python install {newest}`")
    reason = misfit(found[0], system) if found else None
    on_arm = bool(found) and found[0].built_for == "win-arm64"
    return (
        f"{reason or 'This Python makes environments that do not start'}, and no other Python here fits. "
        f"Draftscope needs {dotted(VERSIONS[0])} to {newest}. Install one with {way}, and run this again."
        + (" Windows 11 emulates x64, but Draftscope has not been tried that way." if on_arm else "")
    )
