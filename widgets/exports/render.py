"""Every export that is painted, by the same views as the window. None needs a display."""

import io
import os
from typing import BinaryIO

import numpy as np
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from draftscope.app.analysis.view_info import Views
from draftscope.app.exports.export import Export
from draftscope.app.exports.gif import GifWriter
from draftscope.app.exports.subjects import LessonSubject
from draftscope.app.progress import Monitor
from draftscope.widgets.exports.lesson_page import lesson_page
from draftscope.widgets.exports.pictures import animation, page_for, still
from draftscope.widgets.exports.slides import page_for_slides, slide_pages, write_pdf
from draftscope.widgets.views.registry import VIEWS

_LAST_FRAME_MS = 2000


def ensure_application() -> None:
    if QApplication.instance() is None:
        os.environ["QT_QPA_PLATFORM"] = "offscreen" if os.name == "posix" else "windows"  # it has no fonts offscreen
        QApplication([])


def image_of(export: Export) -> QImage:
    """The still picture, or a lesson's first slide."""
    if isinstance(export.subject, LessonSubject):
        return page_for_slides(export).image(next(slide_pages(export.subject.lessons)).paint)
    return page_for(export).image(still(export))


def _write_gif(export: Export, file: BinaryIO, monitor: Monitor) -> None:
    page = page_for(export)
    frames = animation(export)
    gif = GifWriter(file, export.size)
    for number, (painting, shown_ms) in enumerate(frames):
        monitor.report("Drawing frames", number / len(frames), f"{number + 1:,} of {len(frames):,}")
        image = page.image(painting)
        gif.add(np.frombuffer(image.constBits(), np.uint32).reshape(image.height(), image.width()).copy(), shown_ms)
    gif.finish(_LAST_FRAME_MS)


class QtRenderer:
    views: Views = VIEWS

    def write(self, export: Export, file: BinaryIO, monitor: Monitor) -> None:
        ensure_application()
        subject = export.subject
        if isinstance(subject, LessonSubject) and export.suffix == ".html":
            file.write(lesson_page(subject, monitor))
        elif isinstance(subject, LessonSubject):
            write_pdf(export, subject, file, monitor)
        elif export.suffix == ".gif":
            _write_gif(export, file, monitor)
        elif export.suffix == ".svg":
            file.write(page_for(export).svg(still(export), subject.title))
        else:
            file.write(page_for(export).png(still(export)))


def render(export: Export) -> bytes:
    QtRenderer().write(export, file := io.BytesIO(), Monitor())
    return file.getvalue()
