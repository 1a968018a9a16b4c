"""Failures that are explained to the user instead of shown as a traceback."""


class DraftscopeError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


class BadInputError(DraftscopeError):
    """Something the user gave can't be used."""


class DownloadNotAgreedError(DraftscopeError):
    """A job came to a download that the user hasn't been asked about."""

    def __init__(self, name: str, size: int) -> None:
        super().__init__(f"{name} isn't wholly on this machine, and its download hasn't been agreed to.")
        self.name = name
        self.size = size


class Cancelled(BaseException):
    """The user stopped the work. Not an Exception, so that libraries' handlers let it through."""


def first_line(error: BaseException) -> str:
    """The first line of an error's message, with the lines that it introduces if it ends in a colon."""
    lines = str(error).strip().splitlines()
    if not lines:
        return type(error).__name__
    return (" ".join(map(str.strip, lines)) if lines[0].rstrip().endswith(":") else lines[0])[:300]


def describe(error: BaseException) -> str:
    """One or two sentences for any failure, expected or not."""
    if isinstance(error, DraftscopeError):
        return str(error)
    text = str(error).lower()
    if isinstance(error, MemoryError) or "out of memory" in text or "can't allocate memory" in text:
        return "Memory ran out. Close other programs, or choose a smaller model or a shorter prompt."
    return f"Unexpected {type(error).__name__}: {first_line(error)}"
