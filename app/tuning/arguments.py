"""Flags that a user typed for another program."""

import shlex
import sys


def split_arguments(text: str) -> tuple[str, ...]:
    """A shell's words, except that on Windows a backslash is part of a path. Raises ValueError on an open quote."""
    words = shlex.shlex(text, posix=True)
    words.whitespace_split = True
    words.commenters = ""
    if sys.platform == "win32":
        words.escape = ""
    return tuple(words)
