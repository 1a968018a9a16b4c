"""Installing llama.cpp's binding, which PyPI has only as source. Nothing compiles until a user asks for it."""

import importlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import psutil

from app.errors import DraftscopeError
from app.progress import Monitor

PACKAGE = "llama-cpp-python"
VERSION = "0.3.38"  # the back end uses functions that llama.cpp still changes between releases

_ROOT = Path(__file__).resolve().parents[3]
_WHEELS = "https://abetlen.github.io/llama-cpp-python/whl/cpu"
_DURATION = "about 8 minutes on two cores"
_COMPILERS = {
    "darwin": "Apple's command line tools (`xcode-select --install`)",
    "win32": "Visual Studio's Build Tools with the C++ workload",
    "linux": "`build-essential` (Debian, Ubuntu) or `gcc-c++` (Fedora)",
}
_BUILD_STEP = re.compile(rb"\[(\d+)/(\d+)\] |\[ *(\d+)%\] ")  # Ninja's and Make's
_POLL_S = 0.2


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
    return (_ROOT / "pyproject.toml").is_file()


def problem() -> str | None:
    """What stands between the user and a GGUF file, if anything does."""
    installed = _installed_version()
    if installed == VERSION:
        return None
    need = f"GGUF files need {PACKAGE} {VERSION}" + (f" in place of {installed}" if installed else "")
    command = 'pip install ".[gguf]"' if _is_clone() else 'pip install "draftscope[gguf]"'
    if not _has_compiler():
        return (
            f"There is no C++ compiler here, and {need}, which has to be compiled. "
            f"Install {_COMPILERS.get(sys.platform, 'one')} and run `{command}` ({_DURATION}), or take a prebuilt "
            f"wheel: `pip install {PACKAGE}=={VERSION} --only-binary {PACKAGE} --extra-index-url {_WHEELS}`."
        )
    return f"{need}. Install it with `{command}`, which compiles llama.cpp and takes {_DURATION}."


def can_install() -> bool:
    """Only a clone's environment is ours to change."""
    return _is_clone() and sys.prefix != sys.base_prefix and find_spec("pip") is not None and _has_compiler()


def _command() -> list[str]:
    """The extra's packages alone, so that the running app isn't replaced."""
    extras = tomllib.loads((_ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    return [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--verbose",
        "--no-input",
        *extras.get("gguf", [f"{PACKAGE}=={VERSION}"]),
    ]


def _follow(process: "subprocess.Popen[bytes]", log: IO[bytes], monitor: Monitor) -> None:
    message, fraction = f"Fetching {PACKAGE}", None
    while process.poll() is None:
        for done, steps, percent in _BUILD_STEP.findall(log.read())[-1:]:
            message = f"Compiling llama.cpp ({_DURATION})"
            fraction = min(1.0, int(percent) / 100 if percent else int(done) / max(1, int(steps)))
        monitor.report(message, fraction)
        time.sleep(_POLL_S)


def _end_with_descendants(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with suppress(psutil.Error):
            pip = psutil.Process(process.pid)
            for each in [pip, *pip.children(recursive=True)]:
                with suppress(psutil.Error):
                    each.kill()
    process.wait()


def install(monitor: Monitor) -> None:
    if problem() is None:
        return
    if not can_install():
        raise DraftscopeError(problem())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "pip.log"
        # With the build's files in our folder, a Stop leaves none behind.
        environment = dict(os.environ) | {"TMPDIR": folder, "PYTHONUNBUFFERED": "1"}
        environment.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count() or 1))
        with path.open("wb") as output, path.open("rb") as log:
            process = subprocess.Popen(
                _command(), stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, env=environment
            )
            try:
                _follow(process, log, monitor)
            finally:
                _end_with_descendants(process)
        lines = path.read_text("utf-8", errors="replace").splitlines()
    importlib.invalidate_caches()
    if process.returncode:
        cause = next((line for line in lines if re.search(r"(?i)\berror\b", line)), lines[-1] if lines else "no output")
        raise DraftscopeError(f"{PACKAGE} couldn't be installed ({cause.strip()[:300]}). {problem() or ''}".strip())
