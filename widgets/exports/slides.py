"""A lesson as slides, and as a PDF of them. The speaker's notes are left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from PySide6.QtCore import QBuffer, QIODevice, QMarginsF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QPageSize, QPainter, QPdfWriter

from draftscope.app.analysis.view_info import Shows
from draftscope.app.exports.export import Export
from draftscope.app.exports.subjects import LessonSubject, RaceSubject, ResultSubject, RunSubject
from draftscope.app.exports.titles import one_line
from draftscope.app.lessons.ending import end_slide, further_lessons
from draftscope.app.lessons.lesson import CHOICE_LETTERS, Lesson, Slide
from draftscope.app.lessons.sharing import for_students
from draftscope.app.progress import Monitor
from draftscope.widgets.drawing.canvas import CENTRE, RIGHT, Canvas
from draftscope.widgets.drawing.layout import columns, rows
from draftscope.widgets.drawing.rich_text import (
    alone_size,
    document,
    fitting_size,
    paint_document,
    text_of,
    words_alone,
)
from draftscope.widgets.drawing.theme import Theme
from draftscope.widgets.exports.arrangement import ViewGroup, room_needed
from draftscope.widgets.exports.page import Page
from draftscope.widgets.exports.pictures import fitted_page
from draftscope.widgets.views.registry import VIEWS

_SLIDE_ROOM = (66.0, 36.0)  # in the type sizes of its text, which are the same on every slide
_TEXT_SIZES = (1.25, 1.1, 1.0, 0.9, 0.75, 0.6)  # a long text takes the first that fits, since a page can't scroll
_TEXT_SHARE = 0.36
_TOP_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop


def source_of(slide: Slide) -> str:
    """The models that the picture is of."""
    if not slide.step.views:
        return ""
    if slide.shows is Shows.TWO_RUNS:
        return RaceSubject(slide.frame.trace, slide.scene.against).title
    if slide.shows is Shows.RESULT and slide.result:
        return ResultSubject(slide.result).subtitle
    return RunSubject(slide.scene, slide.step.views).title


def checked_slides(lessons: Sequence[Lesson]) -> Iterator[tuple[Lesson, int, Slide]]:
    for whole in lessons:
        whole.check_views(VIEWS)
        lesson = for_students(whole)
        yield from ((lesson, index, lesson.slide(index, VIEWS)) for index in range(len(lesson.steps)))


@dataclass(frozen=True)
class SlidePage:
    slide: Slide
    title: str = ""  # for a step that has none
    place: str = ""
    answered: bool = False

    def paint(self, canvas: Canvas, rect: QRectF) -> None:
        unit = canvas.unit
        body, footer = rows(rect, 0, 1.6 * unit)
        choices_height = 3.2 * unit if self.slide.step.choices else 0.01
        if self.slide.step.views:
            choices, picture = rows(self._paint_words_above(canvas, body), choices_height, 0)
            canvas.block(QRectF(picture.left(), picture.top(), picture.width(), 1), canvas.colours.line)
            self._paint_picture(canvas, picture.adjusted(0, 0.9 * unit, 0, -0.4 * unit))
        else:
            words, choices = rows(body, 0, choices_height)
            self._paint_words_alone(canvas, words)
        self._paint_choices(canvas, choices.adjusted(0, 0, 0, -0.7 * unit))
        left, right = columns(footer.adjusted(0, 0.4 * unit, 0, 0.4 * unit), rect.width() * 0.6, 0)
        canvas.text(left, source_of(self.slide), 0.85, canvas.colours.muted)
        canvas.text(right, self.place, 0.85, canvas.colours.muted, RIGHT)

    def _paint_words_above(self, canvas: Canvas, rect: QRectF) -> QRectF:
        """Paints the title and the text, and gives the room under them."""
        colours = canvas.colours
        heading, rest = rows(rect, 2.6 * canvas.unit, 0)
        canvas.text(heading, one_line(self.slide.step.title or self.title), 1.6, align=_TOP_LEFT, bold=True)
        text = text_of(self.slide, links=False)
        room = QSizeF(rect.width(), _TEXT_SHARE * rect.height())
        pixels = fitting_size(text, colours, [size * canvas.unit for size in _TEXT_SIZES], room)
        words = document(text, colours, pixels, rect.width())
        above, below = rows(rest, min(words.size().height(), 0.6 * rest.height()) + 0.7 * canvas.unit, 0)
        paint_document(canvas.painter, words, colours, above)
        return below

    def _paint_words_alone(self, canvas: Canvas, rect: QRectF) -> None:
        text = words_alone(self.slide, links=False)
        pixels, width = alone_size(text, canvas.colours, canvas.unit, rect.size())
        words = document(text, canvas.colours, pixels, width)
        box = QRectF(QPointF(), words.size().boundedTo(rect.size()))
        box.moveCenter(rect.center())
        paint_document(canvas.painter, words, canvas.colours, box)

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
            words = f"{'✓' if right else CHOICE_LETTERS[place] + '.'}  {one_line(choice)}"
            ink = colours.muted if self.answered and not right else colours.text
            canvas.paragraph(box.adjusted(gap, 0, -gap, 0), words, 1.1, ink, CENTRE)

    def _paint_picture(self, canvas: Canvas, rect: QRectF) -> None:
        step = self.slide.step
        if self.slide.shows is Shows.RESULT and self.slide.result:  # the lab's page has this above its chart
            question, rect = rows(rect, 1.6 * canvas.unit, 0)
            canvas.text(question, one_line(self.slide.result.question), bold=True)
        views = ViewGroup(step.views, step.highlight, captions=False)  # as on the stage: a lesson has its own words
        across, down = room_needed(views.views, captions=False)
        unit = max(4, int(min(canvas.unit, rect.width() / across, rect.height() / down)))
        views(Canvas(canvas.painter, Theme(canvas.colours, unit)), rect, self.slide.scene)


def slide_pages(lessons: Sequence[Lesson]) -> Iterator[SlidePage]:
    """A page for each step, and one for the end. A question has a second page, with its answer marked."""
    for lesson, index, slide in checked_slides(lessons):
        place = f"{one_line(lesson.title)}  ·  {index + 1} of {len(lesson.steps)}"
        yield SlidePage(slide, lesson.title, place)
        if slide.step.choices:
            yield SlidePage(slide, lesson.title, place, answered=True)
    further = "\n".join(further_lessons(lessons).values())
    yield SlidePage(end_slide(lessons, further and f"Optional lessons in Draftscope:\n{further}"))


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
