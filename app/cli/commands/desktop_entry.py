"""`draftscope desktop-entry`."""

import sys
from argparse import Namespace

import platformdirs

from draftscope.app.cli.command import Command
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.storage.files import write_atomically
from draftscope.app.storage.paths import RESOURCES


def _quoted_argument(text: str) -> str:
    for special in '\\"`$':
        text = text.replace(special, "\\" + special)
    return '"' + text.replace("\\", "\\\\").replace("%", "%%") + '"'


def desktop_entry(options: Namespace) -> None:
    if sys.platform != "linux":
        raise BadInputError("Desktop entries are for Linux. Here, make a shortcut to the `draftscope` program.")
    command = " ".join(map(_quoted_argument, (sys.executable, str(RESOURCES.parent / "main.py"))))
    fields = {
        "Type": "Application",
        "Name": "Draftscope",
        "Comment": "Watch speculative decoding token by token",
        "Exec": f"{command} %f",
        "Icon": str(RESOURCES / "icon.svg"),
        "Categories": "Education;Science;",
    }
    path = platformdirs.user_data_path("applications") / "draftscope.desktop"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DraftscopeError(f"Can't create {path.parent}: {error.strerror}.") from error
    write_atomically(
        path, ("[Desktop Entry]\n" + "".join(f"{key}={value}\n" for key, value in fields.items())).encode()
    )
    print(f"Wrote {path}")


COMMANDS = [Command("desktop-entry", "Add Draftscope to a Linux desktop's menu.", desktop_entry)]
