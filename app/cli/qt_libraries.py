"""What Qt needs from the system, checked beforehand, because Qt aborts where it should explain."""

import ctypes
import os
import sys

# Each library with the Debian or Ubuntu package that has it.
_FOR_QT = {
    "libGL.so.1": "libgl1",
    "libEGL.so.1": "libegl1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libfontconfig.so.1": "libfontconfig1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libxkbcommon.so.0": "libxkbcommon0",
}
_FOR_X11 = {
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-image.so.0": "libxcb-image0",
    "libxcb-randr.so.0": "libxcb-randr0",
    "libxcb-render-util.so.0": "libxcb-render-util0",
    "libxcb-xkb.so.1": "libxcb-xkb1",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}


def missing_packages(x11: bool) -> list[str]:
    missing = []
    needed = _FOR_QT | _FOR_X11 if x11 else _FOR_QT
    for library, package in needed.items() if sys.platform == "linux" else ():
        try:
            ctypes.CDLL(library)
        except OSError:
            missing.append(package)
    return missing


def library_problem(x11: bool) -> str | None:
    if missing := missing_packages(x11):
        return f"Qt needs system libraries that are missing. On Debian or Ubuntu: sudo apt install {' '.join(missing)}"
    return None


def _x_server_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    answers: bool = xcb.xcb_connection_has_error(connection) == 0
    xcb.xcb_disconnect(connection)
    return answers


def window_problem() -> str | None:
    if sys.platform != "linux":
        return None
    platform = os.environ.get("QT_QPA_PLATFORM") or ("wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb")
    if platform == "xcb" and not os.environ.get("DISPLAY"):
        return (
            "There is no display to open the window on. "
            "Start it from a desktop or over `ssh -X`, or use `draftscope run`."
        )
    if problem := library_problem(x11=platform == "xcb"):
        return problem
    if platform == "xcb" and not _x_server_answers():
        return (
            f"The display {os.environ['DISPLAY']} doesn't answer. "
            "Set DISPLAY to a running X server, or use `draftscope run`."
        )
    return None
