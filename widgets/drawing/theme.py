"""The palette and the type size, applied to Qt's own controls."""

from dataclasses import dataclass
from functools import cache

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QGuiApplication, QPalette

from app.exports.palette import DARK, LIGHT, Palette

_SANS = ["Inter", "Segoe UI", "Helvetica Neue", "Noto Sans", "Liberation Sans", "DejaVu Sans"]
_MONO = ["DejaVu Sans Mono", "Menlo", "Consolas", "Liberation Mono"]


@dataclass(frozen=True)
class Theme:
    colours: Palette = LIGHT
    unit: int = 15  # the height of ordinary type in pixels; every size is a multiple of it


def unit_for(width: int, height: int, zoom: float = 1.0) -> int:
    return max(11, round(zoom * max(14.0, min(width / 1280, height / 720) ** 0.85 * 15)))


def palette_for(choice: str) -> Palette:
    system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
    return DARK if choice == "dark" or (choice == "system" and system_is_dark) else LIGHT


@cache
def font(pixels: int, bold: bool = False, mono: bool = False) -> QFont:
    result = QFont(_MONO if mono else _SANS)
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


def qt_palette(colours: Palette) -> QPalette:
    palette, role = QPalette(QColor(colours.panel), QColor(colours.window)), QPalette.ColorRole
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), colours.text),
        ((role.Base, role.Button, role.ToolTipBase, role.HighlightedText), colours.panel),
        ((role.Highlight, role.Accent, role.Link), colours.blue),
        ((role.PlaceholderText,), colours.muted),
        ((role.AlternateBase,), colours.window),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, blend(colours.muted, colours.panel, 0.6))
    return palette


def style_sheet(theme: Theme) -> str:
    c, unit = theme.colours, theme.unit
    tint, warning = blend(c.blue, c.panel, 0.14).name(), blend(c.vermilion, c.panel, 0.16).name()
    return f"""
    QWidget {{ font-family: {", ".join(f'"{name}"' for name in _SANS)}; font-size: {unit - 1}px; }}
    QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
    QFrame#card {{ background: {c.panel}; border: 2px solid {c.panel}; border-radius: 8px; }}
    QFrame#card[highlighted="true"] {{ border-color: {c.amber}; }}
    QFrame#banner, QFrame#lesson {{ background: {tint}; border-radius: 8px; }}
    QFrame#banner[error="true"] {{ background: {warning}; }}
    QLabel#note {{ color: {c.muted}; font-size: {unit - 2}px; }}
    QLabel#heading {{ font-weight: bold; font-size: {unit}px; }}
    QLabel#prose {{ font-size: {round(unit * 1.15)}px; }}
    QPushButton, QToolButton {{ background: {c.panel}; border: 1px solid {c.line}; border-radius: 6px;
        padding: {unit // 4}px {unit * 2 // 3}px; }}
    QToolButton {{ padding: {unit // 4}px {unit // 3}px; }}
    QToolButton::menu-indicator {{ width: 0; }}
    QPushButton:hover, QToolButton:hover, QPushButton:focus {{ border-color: {c.blue}; }}
    QPushButton:checked, QToolButton:checked {{ background: {tint}; border-color: {c.blue}; }}
    QPushButton#primary {{ background: {c.blue}; border-color: {c.blue}; color: {c.panel}; font-weight: bold; }}
    QPushButton#primary:disabled {{ background: {c.line}; border-color: {c.line}; color: {c.muted}; }}
    QTabWidget::pane {{ border: 0; }}
    QTabBar::tab {{ background: transparent; color: {c.muted}; padding: 3px {unit * 2 // 3}px;
        border-bottom: 2px solid transparent; }}
    QTabBar::tab:selected {{ color: {c.text}; border-bottom-color: {c.blue}; }}
    QScrollArea, QScrollArea > QWidget > QWidget#form {{ background: transparent; border: 0; }}
    QPlainTextEdit, QListWidget, QTableView {{ border: 1px solid {c.line}; border-radius: 4px;
        gridline-color: {c.line}; }}
    QHeaderView::section {{ background: {c.panel}; color: {c.muted}; border: 0; border-bottom: 1px solid {c.line};
        padding: 2px 6px; }}
    QProgressBar {{ background: {c.line}; border: 0; border-radius: 3px; max-height: 6px; }}
    QProgressBar::chunk {{ background: {c.blue}; border-radius: 3px; }}
    QSplitter::handle {{ background: transparent; }}
    """
