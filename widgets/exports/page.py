"""A painting on a page of some size, as pixels or as SVG."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import QBuffer, QIODevice, QRect, QRectF, QSize
from PySide6.QtGui import QImage, QImageWriter, QPainter
from PySide6.QtSvg import QSvgGenerator

from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.theme import Theme

Painting = Callable[[Canvas, QRectF], None]

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_EMPTY_GROUP = re.compile(r"<g [^<>]*>\s*</g>\s*")  # Qt opens one for every change of pen or brush
_FAMILIES = re.compile(r'font-family="([^"<>]*)"(?=[^<>]*>)')


def _with_generic_family(match: re.Match[str]) -> str:
    """A font family with a generic one after it, or a reader with none of the fonts would see a serif face."""
    return f'font-family="{match[1]},{"monospace" if "Mono" in match[1] else "Arial,sans-serif"}"'


@dataclass(frozen=True)
class Page:
    size: tuple[int, int]
    theme: Theme
    margin: float = 1.0  # in type sizes

    def paint(self, painter: QPainter, painting: Painting) -> None:
        canvas = Canvas(painter, self.theme)
        whole = QRectF(0, 0, *self.size)
        margin = self.margin * self.theme.unit
        canvas.block(whole, self.theme.colours.panel)
        painting(canvas, whole.adjusted(margin, margin, -margin, -margin))

    def image(self, painting: Painting) -> QImage:
        image = QImage(*self.size, QImage.Format.Format_RGB32)
        if image.isNull():
            raise MemoryError
        with QPainter(image) as painter:
            self.paint(painter, painting)
        return image

    def png(self, painting: Painting) -> bytes:
        buffer = QBuffer()
        QImageWriter(buffer, b"png").write(self.image(painting))
        return bytes(buffer.data().data())

    def svg(self, painting: Painting, title: str = "Draftscope") -> bytes:
        buffer = QBuffer()
        generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # SVG Tiny can't clip
        buffer.open(QIODevice.OpenModeFlag.WriteOnly)
        generator.setOutputDevice(buffer)
        generator.setResolution(96)
        generator.setSize(QSize(*self.size))
        generator.setViewBox(QRect(0, 0, *self.size))
        generator.setTitle(title)
        generator.setDescription("Made with Draftscope")
        with QPainter(generator) as painter:
            self.paint(painter, painting)
        markup = bytes(buffer.data().data()).decode(errors="replace")
        markup = _EMPTY_GROUP.sub("", _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", markup))
        return _FAMILIES.sub(_with_generic_family, markup).encode()
