"""The theme, applied to Qt's own controls so that they look like one family."""

from functools import cache

import qtawesome
from psygnal import Signal
from PySide6.QtGui import QColor, QIcon, QPalette

from draftscope.app.exports.palette import Palette
from draftscope.app.storage.paths import RESOURCES
from draftscope.widgets.drawing.theme import SANS, Theme, blend


class Appearance:
    """The theme that the window has now."""

    changed = Signal()

    def __init__(self) -> None:
        self.theme = Theme()


@cache
def icon(name: str, colour: str) -> QIcon:
    """An icon, by its name among the Material Design icons."""
    faded = QColor(colour)
    faded.setAlphaF(0.3)
    result: QIcon = qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=faded)
    return result


def qt_palette(colours: Palette) -> QPalette:
    palette = QPalette(QColor(colours.panel), QColor(colours.window))
    role = QPalette.ColorRole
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


def _image(name: str) -> str:
    return f'url("{(RESOURCES / "icons" / name).as_posix()}.svg")'


def style_sheet(theme: Theme) -> str:
    c = theme.colours
    unit = theme.unit
    tint = blend(c.blue, c.panel, 0.14).name()
    warning = blend(c.vermilion, c.panel, 0.16).name()
    faint = blend(c.muted, c.panel, 0.55).name()
    pad = unit // 4
    side = unit * 2 // 3
    arrow = round(unit * 0.75)
    return f"""
    QWidget {{ font-family: {", ".join(f'"{name}"' for name in SANS)}; font-size: {unit - 1}px; }}
    QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
    QToolTip {{ background: {c.panel}; color: {c.text}; border: 1px solid {c.line}; padding: {pad}px; }}
    QMenuBar {{ background: {c.window}; border: 0; padding: 2px 4px 0 4px; }}
    QMenuBar::item {{ padding: {pad}px {unit // 2}px; border-radius: 6px; background: transparent; }}
    QMenuBar::item:selected, QMenu::item:selected {{ background: {tint}; color: {c.text}; }}
    QMenu {{ background: {c.panel}; border: 1px solid {c.line}; padding: 4px; }}
    QMenu::item {{ padding: {pad}px {unit}px; border-radius: 4px; }}
    QMenu::item:disabled {{ color: {faint}; }}
    QMenu::separator {{ height: 1px; background: {c.line}; margin: 4px 8px; }}

    QFrame#card {{ background: {c.panel}; border: 2px solid {c.panel}; border-radius: 9px; }}
    QFrame#card[highlighted="true"] {{ border-color: {c.amber}; }}
    QFrame#banner, QFrame#lesson {{ background: {tint}; border-radius: 9px; }}
    QFrame#banner[quiet="true"] {{ background: {c.panel}; }}
    QFrame#banner[error="true"] {{ background: {warning}; }}
    QFrame#answer {{ border: 2px dashed {faint}; border-radius: 9px; }}
    QFrame#answer[measured="true"] {{ border: 2px solid {c.blue}; background: {tint}; }}
    QLabel#finding {{ font-weight: bold; font-size: {round(unit * 1.2)}px; }}
    QLabel#caption {{ min-width: {round(unit * 5.8)}px; }}
    QLabel#term {{ font-weight: bold; }}
    QLabel#problem {{ color: {c.vermilion}; }}
    QLabel#note {{ color: {c.muted}; font-size: {unit - 2}px; }}
    QLabel#aside, QLabel#verdict {{ color: {c.muted}; }}
    QLabel#verdict[passed="true"] {{ color: {c.green}; font-weight: bold; }}
    QLabel#verdict[failed="true"] {{ color: {c.vermilion}; font-weight: bold; }}
    QLabel#heading {{ font-weight: bold; font-size: {unit}px; }}
    QLabel#prose {{ font-size: {round(unit * 1.15)}px; }}
    QLabel#step {{ color: {c.muted}; font-size: {round(unit * 1.15)}px; }}
    QLabel#step[present="true"] {{ color: {c.blue}; font-weight: bold; }}
    QLabel#display {{ font-weight: bold; font-size: {round(unit * 1.7)}px; }}

    QPushButton, QToolButton, QComboBox, QAbstractSpinBox, QLineEdit, QPlainTextEdit, QTextBrowser {{
        background: {c.panel}; border: 1px solid {c.line}; border-radius: 6px; padding: {pad}px {unit // 2}px; }}
    QPushButton {{ padding: {pad}px {side}px; }}
    QToolButton {{ padding: {pad - 1}px {unit // 3}px; }}
    QPushButton:hover, QToolButton:hover, QComboBox:hover, QAbstractSpinBox:hover {{ border-color: {c.muted}; }}
    QPushButton:focus, QToolButton:focus, QComboBox:focus, QAbstractSpinBox:focus, QLineEdit:focus,
    QPlainTextEdit:focus, QAbstractItemView:focus {{ border-color: {c.blue}; }}
    QPushButton:checked, QToolButton:checked {{ background: {tint}; border-color: {c.blue}; }}
    QPushButton:disabled, QToolButton:disabled {{ color: {faint}; }}
    QPushButton#primary, QPushButton[primary="true"] {{
        background: {c.blue}; border-color: {c.blue}; color: {c.panel}; font-weight: bold; }}
    QPushButton#primary:focus, QPushButton[primary="true"]:focus {{ border-color: {c.text}; }}
    QPushButton#primary:disabled, QPushButton[primary="true"]:disabled {{
        background: {c.line}; border-color: {c.line}; color: {c.muted}; }}
    QPushButton#picker {{ text-align: left; padding-right: {unit * 2}px; }}
    QToolButton#flat, QToolButton#tab {{ background: transparent; border-color: transparent; }}
    QToolButton#tab {{ color: {c.muted}; }}
    QToolButton#flat:hover, QToolButton#tab:hover {{ background: {blend(c.muted, c.panel, 0.14).name()}; }}
    QToolButton#tab:checked, QToolButton#flat:checked {{ background: {tint}; color: {c.blue}; }}
    QToolButton#flat:focus, QToolButton#tab:focus {{ border-color: {c.blue}; }}
    QToolButton::menu-indicator {{ width: 0; }}
    QComboBox::drop-down {{ border: 0; width: {round(unit * 1.5)}px; }}
    QComboBox::down-arrow, QAbstractSpinBox::down-arrow {{
        image: {_image("down")}; width: {arrow}px; height: {arrow}px; }}
    QAbstractSpinBox::up-arrow {{ image: {_image("up")}; width: {arrow}px; height: {arrow}px; }}
    QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{ border: 0; width: {round(unit * 1.3)}px; }}
    QComboBox QAbstractItemView {{ background: {c.panel}; selection-background-color: {tint}; }}
    QCheckBox {{ spacing: {unit // 3}px; border: 1px solid transparent; border-radius: 6px; }}
    QCheckBox:focus {{ border-color: {c.blue}; }}
    QCheckBox::indicator {{ width: {unit}px; height: {unit}px; border: 1px solid {faint}; border-radius: 4px;
        background: {c.panel}; }}
    QCheckBox::indicator:checked {{ background: {c.blue}; border-color: {c.blue};
        image: {_image("check-dark" if c.dark else "check")}; }}
    QSlider {{ min-height: {unit + 4}px; }}
    QSlider::groove:horizontal {{ height: 4px; background: {c.line}; border-radius: 2px; }}
    QSlider::sub-page:horizontal {{ background: {c.blue}; border-radius: 2px; }}
    QSlider::handle:horizontal {{ background: {c.panel}; border: 2px solid {c.blue}; width: {unit // 2 * 2 - 4}px;
        margin: -{unit // 2 - 2}px 0; border-radius: {unit // 2}px; }}
    QSlider::handle:horizontal:focus {{ background: {c.blue}; }}

    QScrollArea, QScrollArea > QWidget > QWidget#form {{ background: transparent; border: 0; }}
    QScrollBar {{ background: transparent; }}
    QScrollBar:vertical {{ width: 10px; }}
    QScrollBar:horizontal {{ height: 10px; }}
    QScrollBar::handle {{ background: {c.line}; border-radius: 3px; margin: 2px; min-height: 24px; min-width: 6px; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QScrollBar::add-page, QScrollBar::sub-page {{ background: transparent; }}
    QListView, QTableView, QTreeView {{ border: 1px solid {c.line}; border-radius: 6px; gridline-color: {c.line};
        outline: 0; selection-background-color: {tint}; selection-color: {c.text}; }}
    QListView::item, QTreeView::item {{ padding: {pad}px; }}
    QTreeView#figures::item {{ padding-right: {unit}px; }}
    QTableView::item {{ padding: 0 {pad}px; }}
    QListView::item:selected, QTreeView::item:selected, QTableView::item:selected {{
        background: {tint}; color: {c.text}; }}
    QHeaderView {{ background: transparent; }}
    QHeaderView::section {{ background: transparent; color: {c.muted}; border: 0; border-bottom: 1px solid {c.line};
        padding: {pad}px 6px; }}
    QProgressBar {{ background: {c.line}; border: 0; border-radius: 3px; max-height: 6px; }}
    QProgressBar::chunk {{ background: {c.blue}; border-radius: 3px; }}
    QSplitter::handle {{ background: transparent; }}
    """
