"""Installing llama.cpp's binding, which PyPI has only as source. Nothing compiles until a user asks for it."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from draftscope.app.errors import DraftscopeError
from draftscope.app.installing import running
from draftscope.app.installing.environment import ROOT
from draftscope.app.progress import Monitor

PACKAGE = "llama-cpp-python"
VERSION = "0.3.38"  # the back end uses functions that llama.cpp still changes between releases

_WHEELS = "https://abetlen.github.io/llama-cpp-python/whl/cpu"
_DURATION = "about 8 minutes on two cores"
_COMPILERS = {
    "darwin": "Apple's command line tools (`xcode-select --install`)",
    "win32": "Visual Studio's Build Tools with the C++ workload",
    "linux": "`build-essential` (Debian, Ubuntu) or `gcc-c++` (Fedora)",
}


def _installed_version() -> str | None:
    from importlib import metadata  # slow to import, and the window would wait for it

    with suppress(metadata.PackageNotFoundError):
        return metadata.version(PACKAGE).partition("+")[0]
    return None


def _has_compiler() -> bool:
    if sys.platform == "win32":
        studio = Path(os.environ.get("PROGRAMFILES(X86)", "")) / "Microsoft Visual Studio"
        if any(studio.glob("*/*/VC")) or any(Path(os.environ.get("PROGRAMFILES", ""), studio.name).glob("*/*/VC")):
            return True
    elif sys.platform == "darwin":  # its c++ is always there, as a stub that offers the tools
        return subprocess.run(["xcode-select", "-p"], capture_output=True).returncode == 0
    return any(shutil.which(name) for name in (*os.environ.get("CXX", "").split()[:1], "c++", "g++", "clang++", "cl"))


def _is_clone() -> bool:
    return (ROOT / "pyproject.toml").is_file()


def problem() -> str | None:
    """What stands between the user and this back end, if anything does."""
    installed = _installed_version()
    if installed == VERSION:
        return None
    need = f"llama.cpp needs the package {PACKAGE} {VERSION}" + (f" in place of {installed}" if installed else "")
    command = 'pip install ".[gguf]"' if _is_clone() else 'pip install "draftscope[gguf]"'
    if not _has_compiler():
        return (
            f"There is no C++ compiler here, and {need}, which has to be compiled. "
            f"Install {_COMPILERS.get(sys.platform, 'one')} and run `{command}` ({_DURATION}), or take a prebuilt "
            f"wheel: `pip install {PACKAGE}=={VERSION} --only-binary {PACKAGE} --extra-index-url {_WHEELS}`."
        )
    return f"{need}. Install it with `{command}`, which compiles llama.cpp and takes {_DURATION}."


def can_install() -> bool:
    """Whether the binding can be built here. Only a clone's environment is ours to change."""
    return _is_clone() and sys.prefix != sys.base_prefix and find_spec("pip") is not None and _has_compiler()


def install(monitor: Monitor) -> None:
    if problem() is None:
        return
    if not can_install():
        raise DraftscopeError(problem())
    try:
        running.install("gguf", PACKAGE, monitor)
    except running.InstallError as error:
        raise DraftscopeError(f"{error} {problem() or ''}".strip()) from error
