"""What makes an export for the window, in a process of its own: charts are widgets, so a thread couldn't paint them."""

import pickle

from draftscope.app.errors import DraftscopeError, describe
from draftscope.app.exports.export import write_export
from draftscope.app.progress import Monitor
from draftscope.widgets.exports.render import QtRenderer


class ExportService:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def write(self, pickled_export: bytes) -> None:
        try:
            write_export(pickle.loads(pickled_export), QtRenderer, self._monitor)
        except Exception as error:
            raise DraftscopeError(describe(error)) from error
