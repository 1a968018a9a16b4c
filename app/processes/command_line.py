"""Arguments as a user would type them."""

import os
import shlex
import subprocess
from collections.abc import Sequence


def command_line(arguments: Sequence[str]) -> str:
    """Quoted for this system's shell."""
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
