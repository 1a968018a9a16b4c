"""Prints notices on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from draftscope.app.analysis.labels import harmless
from draftscope.app.storage.notices import notices


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        over_progress = "\r\x1b[K" if sys.stderr.isatty() else ""
        print(over_progress + harmless(record.getMessage()), file=sys.stderr, flush=True)


_PRINTER = _Printer()


@contextmanager
def printing_notices() -> Iterator[None]:
    notices.addHandler(_PRINTER)
    try:
        yield
    finally:
        notices.removeHandler(_PRINTER)
