"""The palette and the type size."""

from dataclasses import dataclass
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication

from draftscope.app.exports.palette import DARK, LIGHT, Palette

SANS = ["Inter", "Segoe UI", "Helvetica Neue", "Noto Sans", "Liberation Sans", "DejaVu Sans"]
_MONO = ["DejaVu Sans Mono", "Menlo", "Consolas", "Liberation Mono"]


@dataclass(frozen=True)
class Theme:
    """A palette and a type size."""

    colours: Palette = LIGHT
    unit: int = 15  # the height of ordinary type in pixels; every size is a multiple of it


def unit_for(width: int, height: int, zoom: float = 1.0) -> int:
    return max(11, round(zoom * max(14.0, min(width / 1280, height / 720) ** 0.85 * 15)))


def palette_for(choice: str) -> Palette:
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    return DARK if choice == "dark" or (choice == "system" and system_is_dark) else LIGHT


@cache
def font(pixels: int, bold: bool = False, mono: bool = False) -> QFont:
    result = QFont(_MONO if mono else SANS)
    result.setStyleHint(QFont.StyleHint.Monospace if mono else QFont.StyleHint.SansSerif)
    result.setPixelSize(max(1, pixels))
    result.setBold(bold)
    return result


@cache
def blend(colour: str, onto: str, share: float) -> QColor:
    top, bottom = QColor(colour), QColor(onto)
    pairs = ((top.red(), bottom.red()), (top.green(), bottom.green()), (top.blue(), bottom.blue()))
    red, green, blue = (round(one * share + other * (1 - share)) for one, other in pairs)
    return QColor(red, green, blue)
