"""The systems for which every pinned dependency has a wheel. This file also runs on Python 3.8."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

# Qt's wheels set the oldest versions, and torch's the processors. scripts/check_wheels.py holds these to the index.
OLDEST_MACOS = (14, 0)
OLDEST_GLIBC = {"x86_64": (2, 34), "aarch64": (2, 39)}
_NEW_ENOUGH = {"x86_64": "Ubuntu 22.04, Debian 12, RHEL 9", "aarch64": "Ubuntu 24.04, Debian 13, RHEL 10"}
_INSTEAD = "Lessons and runs that someone has exported as HTML play in any browser."


class System(NamedTuple):
    name: str  # as sys.platform
    processor: str
    version: tuple[int, ...] = ()  # of macOS or glibc


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in f"{text}.0".split(".")[:2])


def _answer(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def this_system() -> System:
    name = sys.platform
    processor = platform.machine()
    version = ""
    if name == "darwin":  # a Python that was built for Intel or for an old macOS is told neither of these
        processor = "arm64" if _answer("/usr/sbin/sysctl", "-n", "hw.optional.arm64") == "1" else "x86_64"
        version = _answer("/usr/bin/env", "SYSTEM_VERSION_COMPAT=0", "/usr/bin/sw_vers", "-productVersion")
    elif sys.platform == "linux":
        with suppress(OSError, ValueError):
            version = (os.confstr("CS_GNU_LIBC_VERSION") or "").partition(" ")[2]
    return System(name, processor, _numbers(version) if version else ())


def _unsupported_reason(system: System) -> str | None:
    if system.name == "darwin":
        if system.processor != "arm64":
            return "this Mac has an Intel processor, and torch is built only for Apple's own"
        if system.version < OLDEST_MACOS:
            return f"this is macOS {dotted(system.version)}, and Qt and torch need {OLDEST_MACOS[0]} or newer"
    elif system.name == "linux":
        if system.processor not in OLDEST_GLIBC:
            return f"Qt and torch are built for {' and '.join(OLDEST_GLIBC)} processors, and this is {system.processor}"
        if system.version < OLDEST_GLIBC[system.processor]:
            found = f"has glibc {dotted(system.version)}" if system.version else "has no glibc"
            needed = f"{dotted(OLDEST_GLIBC[system.processor])} or newer ({_NEW_ENOUGH[system.processor]})"
            return f"this Linux {found}, and on {system.processor} Qt needs glibc {needed}"
    elif system.name != "win32":  # there it depends on the Python, since Windows on Arm emulates x64
        return f"Qt and torch are built for Linux, Windows and macOS, and this is {system.name}"
    return None


def system_problem(system: System) -> str | None:
    reason = _unsupported_reason(system)
    return reason and f"Draftscope can't be installed here: {reason}. Nothing was downloaded. {_INSTEAD}"
