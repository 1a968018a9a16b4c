"""What makes an export for the window, in a process of its own: charts are widgets, so a thread couldn't paint them."""

import pickle

import msgspec

from draftscope.app.errors import DraftscopeError, describe
from draftscope.app.exports.export import write_export
from draftscope.app.progress import Monitor
from draftscope.app.trace.events import Event
from draftscope.app.trace.lent_plain import LentPlain
from draftscope.app.trace.trace import Trace
from draftscope.widgets.exports.render import QtRenderer


def decoded_trace(lines: bytes, lent_plain: LentPlain | None) -> Trace:
    trace = Trace.of(msgspec.json.Decoder(Event).decode_lines(lines))
    trace.lent_plain = lent_plain
    return trace


class ExportService:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def write(self, pickled_export: bytes) -> None:
        try:
            write_export(pickle.loads(pickled_export), QtRenderer, self._monitor)
        except Exception as error:
            raise DraftscopeError(describe(error)) from error
