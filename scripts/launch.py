"""Sets up all that is missing, then opens the app or runs the tests.

python3 scripts/launch.py [ARGUMENTS OF draftscope]
python3 scripts/launch.py test [ARGUMENTS OF pytest]

It starts on any Python from 3.8, so that it can find a newer one or say which to install.
"""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from draftscope.app.errors import DraftscopeError
from draftscope.app.installing import environment
from draftscope.app.installing.environment import APP, TEST, WINDOW
from draftscope.app.installing.pythons import VERSIONS

if TYPE_CHECKING:
    from draftscope.app.progress import Progress

IN_PARALLEL = ["--numprocesses=logical", "--maxprocesses=4", "--dist=loadgroup"]

_PLANS = {
    WINDOW: "The window opens as soon as Qt is there, and the rest installs behind it.",
    APP: "This takes a few minutes, once.",
    TEST: "This takes a few minutes, once. The tests need llama.cpp, and compiling it takes about ten more.",
}
_OUTPUT_LINES = 30


class Console:
    """One line on a terminal. In a pipe, a line for each activity."""

    def __init__(self) -> None:
        self._shown = ""

    def __call__(self, progress: Progress) -> None:
        share = f" ({progress.fraction:.0%})" if progress.fraction else ""
        if sys.stderr.isatty():
            self._draw((progress.message + share)[: shutil.get_terminal_size().columns - 1])
        elif progress.activity != self._shown:
            self._shown = progress.activity
            print(progress.message, file=sys.stderr, flush=True)

    def _draw(self, text: str) -> None:
        print(text.ljust(len(self._shown)), end="\r", file=sys.stderr, flush=True)
        self._shown = text

    def clear(self) -> None:
        if sys.stderr.isatty():
            self._draw("")


def install_system_libraries() -> None:
    from draftscope.app.cli.qt_libraries import missing_packages

    missing = missing_packages(x11=True)
    if not missing or not shutil.which("apt-get"):
        return  # the app names what is missing when it starts
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if not sudo or (sys.stdin.isatty() and shutil.which("sudo")):
        print(f"Installing what Qt needs: {' '.join(missing)}", file=sys.stderr)
        subprocess.run([*sudo, "apt-get", "update", "-qq"], check=False, stdout=sys.stderr)
        subprocess.run(
            [*sudo, "apt-get", "install", "-y", "-qq", *missing, "fonts-dejavu-core"], check=False, stdout=sys.stderr
        )


def install_packages(stage: str) -> None:
    from draftscope.app.installing.running import InstallError, install
    from draftscope.app.progress import Monitor

    print(f"Installing into {environment.FOLDER}. {_PLANS[stage]}", file=sys.stderr)
    console = Console()
    try:
        for each in dict.fromkeys((WINDOW, stage)):  # the first brings a pip that reports its progress
            install(each, "The packages", Monitor(console), str(environment.python()))
    except InstallError as error:
        console.clear()
        print(*error.output.splitlines()[-_OUTPUT_LINES:], sep="\n", file=sys.stderr)
        raise DraftscopeError(f"{error} The next launch goes on from here.") from error
    console.clear()


def stage_for(arguments: list[str]) -> str:
    if arguments[:1] == ["test"]:
        return TEST
    return WINDOW if not arguments or (len(arguments) == 1 and os.path.isfile(arguments[0])) else APP  # noqa: PTH113


def become(*arguments: str) -> int:
    """Goes on as the environment's Python, so that Ctrl-C reaches only that."""
    command = [str(environment.python()), *arguments]
    if os.name == "posix":
        os.execv(command[0], command)
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


def launch(arguments: list[str]) -> int:
    stage = stage_for(arguments)
    environment.prepare(stage)
    if sys.version_info < VERSIONS[0]:
        return become(__file__, *arguments)
    install_system_libraries()
    if not environment.has(stage):
        install_packages(stage)
    if stage == TEST:
        os.chdir(environment.ROOT)
        return become("-m", "pytest", *(arguments[1:] or IN_PARALLEL))
    return become(str(environment.ROOT / "main.py"), *arguments)


def main(arguments: list[str]) -> int:
    try:
        return launch(arguments)
    except DraftscopeError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nInterrupted. The next launch goes on from here.", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
