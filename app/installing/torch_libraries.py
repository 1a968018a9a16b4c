"""Opens torch's largest library ahead of its import, which would hold the interpreter lock and freeze the window."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from draftscope.app.installing.environment import is_unfinished


def can_import_torch() -> bool:
    """Whether torch can be imported now.

    Not while a first install goes on behind the window. On Windows, its DLLs can fail to load after Qt's.
    """
    return "torch" in sys.modules or not (is_unfinished() or sys.platform == "win32")


def open_torch_libraries() -> None:
    """Opens them in torch's own order. A failure is left for the import to meet, which has remedies for some."""
    if sys.platform == "linux" and "torch" not in sys.modules and (spec := find_spec("torch")) and spec.origin:
        folder = Path(spec.origin).parent / "lib"
        dlopen = ctypes.CDLL(None).dlopen  # called as a C function, it releases the lock
        dlopen.restype = ctypes.c_void_p
        if dlopen(bytes(folder / "libtorch_global_deps.so"), os.RTLD_NOW | os.RTLD_GLOBAL):
            dlopen(bytes(folder / "libtorch_cpu.so"), os.RTLD_NOW)
