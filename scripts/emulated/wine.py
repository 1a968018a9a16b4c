"""Draftscope on Windows' Python and wheels, under Wine. Each command first sets up whatever is missing.

    python -m scripts.emulated.wine test [PYTEST ARGUMENTS]
    python -m scripts.emulated.wine screenshots FOLDER
    python -m scripts.emulated.wine python [ARGUMENTS]

Python, models, a copy of this checkout and all temporary files lie in a folder whose name has spaces and an umlaut.
"""

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from scripts.emulated.environment import HOME, ROOT, create_python, install, once, pins, require

_PYTHON_VERSION = "3.12"
_NOT_INSTALLED = "llama.cpp.python|pip=|mypy|ruff|types-|import.linter|grimp|librt|ast.serialize|nvidia|cuda|triton"
_DEBIAN_PACKAGES = "wine wine64 gcc-mingw-w64-x86-64-win32 xvfb xauth fonts-liberation fonts-dejavu-core"
_COMPILER = "x86_64-w64-mingw32-gcc"

_PREFIX = HOME / "wine"
_SYSTEM = _PREFIX / "drive_c" / "windows" / "system32"
_USER = _PREFIX / "drive_c" / "Für die Vorlesung"
_PYTHON = _USER / "Python"
_CHECKOUT = _USER / "Draftscope"
_TEMPORARY = _USER / "Temp"
_LIBRARIES = _PYTHON / "Lib" / "site-packages"

# Rust's standard library, which tokenizers and safetensors are built on, gets its random numbers here.
_BCRYPT_PRIMITIVES = """
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
"""
# Wine reports success for a link that it never makes, so links are refused, as on Windows outside developer mode.
_PYTHON_STAND_INS = """
import _winapi, os
del _winapi.CopyFile2  # shutil then copies by itself
def symlink(*arguments, **named):
    raise OSError(22, "A required privilege is not held by the client", None, 1314)
os.symlink = symlink
"""
# Each library, with the part of Qt that needs it and the functions that it imports.
_STUBBED = {
    "icuuc.dll": ("Qt6Core.dll", rb"(?:ucnv|UCNV)_\w+"),
    "mscms.dll": ("plugins/platforms/qwindows.dll", rb"(?:Open|Close|Get)ColorProfile\w*|Wcs\w+"),
}
# Microsoft's own C runtime comes with Python. Without the last few, Wine installs nothing and opens no debugger.
_OVERRIDES = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,mscms=n,b;mscoree,mshtml,winemenubuilder.exe,winedbg.exe="


def _windows_path(path: Path) -> str:
    path = path.absolute()
    drive = _PREFIX / "drive_c"
    name = f"C:/{path.relative_to(drive)}" if path.is_relative_to(drive) else f"Z:{path}"
    return name.replace("/", "\\")


def _environment() -> dict[str, str]:
    return os.environ | {
        "WINEPREFIX": str(_PREFIX),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": _OVERRIDES,
        "WINEPATH": _windows_path(_PYTHON / "Library" / "bin"),
        "KMP_AFFINITY": "disabled",  # Intel's OpenMP aborts on Wine's description of the processor
        "HF_HUB_ETAG_TIMEOUT": "600",  # an inherited value may be more than a Windows socket can hold
        "LC_ALL": "C.UTF-8",  # for the names of files; Windows' own code page is still 1252
        # Never Linux's own: Wine shows its links as copies, so the files behind them would be deleted as spares.
        "HF_HUB_CACHE": _windows_path(_USER / "Models"),
    }


def _wine(*arguments: str, folder: Path = HOME) -> int:
    """Runs a program under Wine, through a pipe, since Wine can't hand Python a Linux terminal or file."""
    on_a_screen = [] if os.environ.get("DISPLAY") else ["xvfb-run", "-a", "--server-args=-screen 0 1920x1080x24"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*on_a_screen, "wine", *arguments], cwd=folder, env=_environment(), **pipes) as process:  # type: ignore[call-overload]
        while data := process.stdout.read1():
            print(data.decode("cp1252", "replace").replace("\r", ""), end="", flush=True)
    return int(process.returncode)


def _create_windows() -> None:
    _TEMPORARY.mkdir(parents=True, exist_ok=True)
    commands = [("wineboot", "--init"), ("winecfg", "-v", "win10")]
    commands += [
        ("reg", "add", r"HKCU\Environment", "/f", "/v", name, "/d", _windows_path(_TEMPORARY))
        for name in ("TEMP", "TMP")
    ]
    if any(_wine(*command) for command in commands):
        sys.exit(f"Wine couldn't set up {_PREFIX}.")


def _create_python() -> None:
    create_python(_PYTHON, "win-64", _PYTHON_VERSION)
    (_PYTHON / "DLLs" / "_wmi.pyd").unlink()  # Wine can't serve it, and Python does without
    (_PREFIX / "libraries.done").unlink(missing_ok=True)


def _build_library(name: str, source: str) -> None:
    command = [_COMPILER, "-shared", "-o", str(_SYSTEM / name), "-x", "c", "-", "-ladvapi32"]
    subprocess.run(command, input=source.encode(), check=True)


def _build_stand_ins() -> None:
    """Builds stand-ins for what Windows 10 has and Wine 8 lacks.

    Qt does without ICU's text codecs and without colour profiles.
    """
    (_LIBRARIES / "wine_stand_ins.py").write_text(_PYTHON_STAND_INS)
    (_LIBRARIES / "wine.pth").write_text("import wine_stand_ins\n")
    _build_library("bcryptprimitives.dll", _BCRYPT_PRIMITIVES)
    for name, (user, pattern) in _STUBBED.items():
        imported = set(re.findall(rb"\0(%b)(?=\0)" % pattern, (_LIBRARIES / "PySide6" / user).read_bytes()))
        stubs = (f"__declspec(dllexport) void *{each.decode()}(void) {{ return 0; }}" for each in sorted(imported))
        _build_library(name, "\n".join(stubs))


def _copy_checkout() -> None:
    listing = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    names = {name for name in map(os.fsdecode, listing.split(b"\0")) if (ROOT / name).is_file()}
    for old in _CHECKOUT.rglob("*.py"):
        if str(old.relative_to(_CHECKOUT)) not in names:
            old.unlink()
    for name in names:
        (_CHECKOUT / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, _CHECKOUT / name)


def set_up() -> None:
    require(["wine", _COMPILER, "xvfb-run"], _DEBIAN_PACKAGES)
    _PREFIX.mkdir(parents=True, exist_ok=True)
    requirements = [*pins(without=_NOT_INSTALLED), "setuptools", "pip", "cffi", "pycparser"]  # for trio on Windows
    once(_PREFIX / "windows.done", "10", _create_windows)
    once(_PREFIX / "python.done", _PYTHON_VERSION, _create_python)
    libraries = partial(install, requirements, _LIBRARIES, _PYTHON_VERSION, ["win_amd64"])
    once(_PREFIX / "libraries.done", " ".join(requirements), libraries)
    once(_PREFIX / "stand-ins.done", " ".join([*requirements, _PYTHON_STAND_INS]), _build_stand_ins)
    _copy_checkout()


def main(arguments: list[str]) -> int:
    match arguments:
        case ["test", *options]:
            command = ["-m", "pytest", "-rfEs", *options]
        case ["screenshots", folder]:
            command = ["-m", "scripts.emulated.screenshots", _windows_path(Path(folder))]
        case ["python", *command]:
            pass
        case _:
            sys.exit(__doc__)
    set_up()
    return _wine(_windows_path(_PYTHON / "python.exe"), "-u", *command, folder=_CHECKOUT)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
