"""A lesson as slides, and as a PDF of them. The speaker's notes are left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import BinaryIO

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QRectF, QSizeF, Qt
from PySide6.QtGui import QPageSize, QPainter, QPdfWriter

from draftscope.app.analysis.labels import harmless
from draftscope.app.analysis.view_info import Shows
from draftscope.app.exports.export import Export
from draftscope.app.exports.subjects import LessonSubject, RaceSubject, ResultSubject, RunSubject
from draftscope.app.exports.titles import one_line
from draftscope.app.lessons.lesson import Lesson, Slide
from draftscope.app.progress import Monitor
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.theme import Theme
from draftscope.widgets.exports.arrangement import ViewGroup, room_needed
from draftscope.widgets.exports.page import Page
from draftscope.widgets.exports.pictures import fitted_page
from draftscope.widgets.views.registry import VIEWS

_SLIDE_ROOM = (66.0, 36.0)  # in the type sizes of its text, which are the same on every slide
_TOP_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop


def source_of(slide: Slide) -> str:
    """The models that the picture is of."""
    if slide.shows is Shows.TWO_RUNS:
        return RaceSubject(slide.frame.trace, slide.scene.against).title
    if slide.shows is Shows.RESULT and slide.result:
        return ResultSubject(slide.result).subtitle
    return RunSubject(slide.scene, slide.step.views).title


def checked_slides(lessons: Sequence[Lesson]) -> Iterator[tuple[Lesson, int, Slide]]:
    for lesson in lessons:
        lesson.check_views(VIEWS)
        yield from ((lesson, index, lesson.slide(index, VIEWS)) for index in range(len(lesson.steps)))


@dataclass(frozen=True)
class SlidePage:
    lesson: Lesson
    index: int
    slide: Slide
    answered: bool = False

    def paint(self, canvas: Canvas, rect: QRectF) -> None:
        unit = canvas.unit
        step = self.slide.step
        text = harmless(self.slide.text)
        text_height = min(canvas.paragraph_height(text, rect.width(), 1.25), rect.height() * 0.3) + 0.7 * unit
        choices_height = 3.2 * unit if step.choices else 0.01
        heading, words, choices, picture, footer = rows(rect, 2.6 * unit, text_height, choices_height, 0, 1.6 * unit)
        canvas.text(heading, one_line(step.title or self.lesson.title), 1.6, align=_TOP_LEFT, bold=True)
        canvas.paragraph(words, text, 1.25, align=_TOP_LEFT)
        self._paint_choices(canvas, choices.adjusted(0, 0, 0, -0.7 * unit))
        canvas.block(QRectF(picture.left(), picture.top(), picture.width(), 1), canvas.colours.line)
        self._paint_picture(canvas, picture.adjusted(0, 0.9 * unit, 0, -0.4 * unit))
        left, right = columns(footer.adjusted(0, 0.4 * unit, 0, 0.4 * unit), rect.width() * 0.6, 0)
        place = f"{one_line(self.lesson.title)}  ·  {self.index + 1} of {len(self.lesson.steps)}"
        canvas.text(left, source_of(self.slide), 0.85, canvas.colours.muted)
        canvas.text(right, place, 0.85, canvas.colours.muted, RIGHT)

    def _paint_choices(self, canvas: Canvas, rect: QRectF) -> None:
        step = self.slide.step
        colours = canvas.colours
        gap = 0.6 * canvas.unit
        for place, choice in enumerate(step.choices):
            width = (rect.width() + gap) / len(step.choices)
            box = QRectF(rect.left() + place * width, rect.top(), width - gap, rect.height())
            right = self.answered and place == step.answer
            accent = colours.green if right else colours.muted if self.answered else colours.blue
            canvas.box(box, canvas.tint(accent, 0.2 if right else 0.08), accent if right else None, weight=0.14)
            words = f"{'✓' if right else ascii_uppercase[place] + '.'}  {one_line(choice)}"
            ink = colours.muted if self.answered and not right else colours.text
            canvas.paragraph(box.adjusted(gap, 0, -gap, 0), words, 1.1, ink, CENTRE)

    def _paint_picture(self, canvas: Canvas, rect: QRectF) -> None:
        step = self.slide.step
        views = ViewGroup(step.views, step.highlight)
        across, down = room_needed(views.views)
        unit = max(4, int(min(canvas.unit * 1.1, rect.width() / across, rect.height() / down)))
        views(Canvas(canvas.painter, Theme(canvas.colours, unit)), rect, self.slide.scene)


def slide_pages(lessons: Sequence[Lesson]) -> Iterator[SlidePage]:
    """A page for each step. A question has a second page, with its answer marked."""
    for lesson, index, slide in checked_slides(lessons):
        yield SlidePage(lesson, index, slide)
        if slide.step.choices:
            yield SlidePage(lesson, index, slide, answered=True)


def page_for_slides(export: Export) -> Page:
    page = fitted_page(export, _SLIDE_ROOM)
    return Page(page.size, page.theme, margin=1.4)


def write_pdf(export: Export, subject: LessonSubject, file: BinaryIO, monitor: Monitor) -> None:
    page = page_for_slides(export)
    slides = list(slide_pages(subject.lessons))
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(subject.title)
    writer.setCreator("Draftscope")
    writer.setResolution(96)
    points = QSizeF(*export.size) * (72 / 96)
    writer.setPageSize(QPageSize(points, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch))
    writer.setPageMargins(QMarginsF())
    with QPainter(writer) as painter:
        for number, slide in enumerate(slides):
            monitor.report("Drawing slides", number / len(slides), f"{number + 1} of {len(slides)}")
            if number:
                writer.newPage()
            page.paint(painter, slide.paint)
    file.write(buffer.data().data())
