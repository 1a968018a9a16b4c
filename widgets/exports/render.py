"""PNG, SVG and GIF exports, painted by the same views as the window. They need no display."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from PIL import Image
from PySide6.QtCore import QBuffer, QIODevice, QRect, QRectF, QSize
from PySide6.QtGui import QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QApplication

from app.analysis.race import lane_of, plain_lane
from app.analysis.scene import Scene
from app.errors import BadInputError
from app.exports.export import Export
from app.exports.palette import DARK, LIGHT
from app.trace.cursor import Frame, last_frame
from app.trace.rounds import Phase
from widgets.drawing.canvas import Canvas, Paint
from widgets.drawing.layout import columns, rows
from widgets.drawing.theme import Theme
from widgets.views.race import RaceView
from widgets.views.registry import VIEWS
from widgets.views.view import paint_with_caption

Painting = Callable[[Canvas, QRectF], None]

MAX_GIF_ROUNDS = 100
_GIF_MS = {None: 1200, Phase.DRAFT: 700, Phase.VERIFY: 700, Phase.JUDGE: 1500, Phase.COMMIT: 500}
_RACE_FRAMES, _RACE_FRAME_MS = 150, 200
_LAST_FRAME_MS = 3000


def _view(name: str | None) -> Paint:
    if name is not None:
        return partial(paint_with_caption, VIEWS[name], VIEWS[name].new_painter())
    text, numbers, round_ = map(_view, ("text", "numbers", "round"))

    def overview(canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        top, rule, bottom = rows(rect, 0, 1.6 * canvas.unit, 15 * canvas.unit)
        left, _, right = columns(top, 0, canvas.unit, 16 * canvas.unit)
        text(canvas, left, scene)
        numbers(canvas, right, scene)
        canvas.block(QRectF(rule.left(), rule.center().y(), rule.width(), 1), canvas.colours.line)
        round_(canvas, bottom, scene)

    return overview


@dataclass(frozen=True)
class Page:
    size: tuple[int, int]
    theme: Theme

    def _paint(self, device: QPaintDevice, painting: Painting) -> None:
        with QPainter(device) as painter:
            canvas, whole, margin = Canvas(painter, self.theme), QRectF(0, 0, *self.size), self.theme.unit
            canvas.block(whole, self.theme.colours.panel)
            painting(canvas, whole.adjusted(margin, margin, -margin, -margin))

    def _image(self, painting: Painting) -> Image.Image:
        image = QImage(*self.size, QImage.Format.Format_RGBA8888)
        self._paint(image, painting)
        return Image.frombytes("RGBA", self.size, bytes(image.constBits())).convert("RGB")

    def png(self, painting: Painting) -> bytes:
        self._image(painting).save(data := io.BytesIO(), "PNG")
        return data.getvalue()

    def svg(self, painting: Painting) -> bytes:
        buffer, generator = QBuffer(), QSvgGenerator()
        buffer.open(QIODevice.OpenModeFlag.WriteOnly)
        generator.setOutputDevice(buffer)
        generator.setSize(QSize(*self.size))
        generator.setViewBox(QRect(0, 0, *self.size))
        generator.setTitle("Draftscope")
        generator.setDescription("")
        self._paint(generator, painting)
        return bytes(buffer.data().data())

    def gif(self, frames: list[tuple[Painting, int]]) -> bytes:
        # One palette for all frames, so that only what changes is stored.
        samples = [self._image(painting) for painting, _ in frames[:: -max(1, len(frames) // 7)]]
        strip = Image.new("RGB", (self.size[0], self.size[1] * len(samples)))
        for index, sample in enumerate(samples):
            strip.paste(sample, (0, index * self.size[1]))
        palette = strip.quantize(255, Image.Quantize.MAXCOVERAGE)
        images = (self._image(painting).quantize(palette=palette, dither=Image.Dither.NONE) for painting, _ in frames)
        durations = [*(duration for _, duration in frames[:-1]), _LAST_FRAME_MS]
        next(images).save(
            data := io.BytesIO(), "GIF", save_all=True, append_images=images, duration=durations, loop=0, optimize=False
        )
        return data.getvalue()


def _run_frames(export: Export, theme: Theme, animated: bool) -> Iterator[tuple[Painting, int]]:
    view = _view(export.view)
    last = last_frame(export.trace).step if export.step is None else export.step
    if animated and Frame(export.trace, last).round_index >= MAX_GIF_ROUNDS:
        raise BadInputError(f"A GIF holds up to {MAX_GIF_ROUNDS} rounds. Choose an earlier round to stop at (--round).")
    for step in range(min(1, last) if animated else last, last + 1):
        scene = Scene(Frame(export.trace, step))
        yield (lambda canvas, rect, scene=scene: view(canvas, rect, scene)), _GIF_MS[scene.frame.phase]  # type: ignore[misc]


def _race_frames(export: Export, animated: bool) -> Iterator[tuple[Painting, int]]:
    other = lane_of(export.against) if export.against else plain_lane(export.trace)
    if other is None:
        raise BadInputError("This run has no plain run to race against. Make it with --baseline, or give --against.")
    race = RaceView(lane_of(export.trace), other)
    count = max(1, min(_RACE_FRAMES, round(race.seconds * 1000 / _RACE_FRAME_MS)))
    for index in range(0 if animated else count, count + 1):
        clock = race.seconds * (index / count)
        yield (lambda canvas, rect, clock=clock: race.paint(canvas, rect, clock)), _RACE_FRAME_MS  # type: ignore[misc]


def render(export: Export) -> bytes:
    if QApplication.instance() is None:
        os.environ["QT_QPA_PLATFORM"] = (
            "offscreen" if os.name == "posix" else "windows"
        )  # Windows has no fonts offscreen
        QApplication([])
    width, height = export.size
    theme = Theme(
        DARK if export.dark else LIGHT, max(6, round(min(width / 60, height / (31 if export.view is None else 18))))
    )
    page, suffix = Page(export.size, theme), export.path.suffix.lower()
    animated = suffix == ".gif"
    frames = list(_race_frames(export, animated) if export.view == "race" else _run_frames(export, theme, animated))
    return page.gif(frames) if animated else (page.svg if suffix == ".svg" else page.png)(frames[-1][0])


class QtRenderer:
    view_names: Sequence[str] = (*VIEWS, "race")

    def render(self, export: Export) -> bytes:
        return render(export)
