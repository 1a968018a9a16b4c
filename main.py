"""Wires the two sides together: no command opens the window, and a command goes to app/cli."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from draftscope.app.exports.export import Renderer


def _open_window(trace: Path | None) -> None:
    from draftscope.app.cli.qt_libraries import window_problem
    from draftscope.app.errors import DraftscopeError
    from draftscope.app.installing.environment import is_unfinished

    if problem := window_problem():
        raise DraftscopeError(problem)
    if sys.platform == "win32" and not is_unfinished():
        import torch  # noqa: F401 (its DLLs can fail to load after Qt's)
    gc.disable()  # the window collects on its own thread, and its imports are faster without
    from draftscope.widgets.shell.application import run_window

    run_window(trace, head_start=True)


def _pictures() -> "Renderer":
    from draftscope.app.cli.qt_libraries import library_problem
    from draftscope.app.errors import DraftscopeError

    if problem := library_problem(x11=False):
        raise DraftscopeError(problem)
    from draftscope.widgets.exports.render import QtRenderer

    return QtRenderer()


def main() -> int:
    from draftscope.app.cli.dispatch import execute

    return execute(sys.argv[1:], _open_window, _pictures)


if __name__ == "__main__":
    sys.exit(main())
