"""The export dialog's choices."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QFileDialog, QFormLayout, QLineEdit, QSpinBox, QWidget

from draftscope.app.exports.animation import MAX_GIF_ROUNDS
from draftscope.app.exports.export import HEIGHTS, WIDTHS, Export
from draftscope.app.exports.subjects import LessonSubject, RunSubject, Subject
from draftscope.widgets.controls.basic import button, combo, holder, label, row
from draftscope.widgets.exports.offers import Offer, offers_for

_FORMATS = {
    ".png": "PNG picture",
    ".svg": "SVG drawing",
    ".gif": "GIF with motion",
    ".pdf": "PDF slides",
    ".html": "HTML page",
    ".csv": "CSV table",
    ".zip": "Zip for Draftscope",
}
_SIZES = ((960, 540), (1280, 720), (1920, 1080), (3840, 2160), (1024, 768), (1080, 1080))
_PAINTED = (".png", ".svg", ".gif", ".pdf")
_GIF_ROUNDS = 3  # by default


def _number(name: str, low: int, high: int) -> QSpinBox:
    box = QSpinBox(minimum=low, maximum=high)
    box.setKeyboardTracking(False)
    box.setAccessibleName(name)
    return box


class ExportForm(QWidget):
    changed = Signal()

    def __init__(self, subjects: Sequence[Subject], dark: bool, folder: Path) -> None:
        super().__init__()
        self._offers: list[Offer] = []
        self.what = combo("What to export", {})
        self.format = combo("Format", {})
        for group in offers_for(subjects):
            if self._offers:
                self.what.insertSeparator(self.what.count())
            for offer in group:
                self.what.addItem(offer.label, len(self._offers))
                self._offers.append(offer)
        self.what.setMaxVisibleItems(30)
        sizes = {place: f"{width} × {height}" for place, (width, height) in enumerate(_SIZES)}
        self.preset = combo("Size", sizes | {len(_SIZES): "Another size"})
        self.width_box = _number("Width in pixels", *WIDTHS)
        self.height_box = _number("Height in pixels", *HEIGHTS)
        self.theme = combo("Theme", {"light": "Light", "dark": "Dark"})
        self.theme.setCurrentIndex(int(dark))
        self.first, self.last = _number("First round", 1, 1), _number("Last round", 1, 1)
        self.titled = QCheckBox("Name the models in a title")
        self.titled.setAccessibleName(self.titled.text())
        self.titled.setChecked(True)
        self.whole_runs = QCheckBox("Include whole chats and paths")
        self.whole_runs.setAccessibleName(self.whole_runs.text())
        self.name = QLineEdit()
        self.folder = QLineEdit(str(folder))
        self.name.setAccessibleName("File name")
        self.folder.setAccessibleName("Folder")
        self.browse = button("Choose…", self._choose_folder)
        self.browse.setAccessibleName("Choose a folder")
        self.browse.setAutoDefault(False)

        self._pixels = holder(row(self.width_box, label("×"), self.height_box, label("pixels"), None))
        self._rounds = holder(row(self.first, label("to"), self.last, None))
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for caption, field, buddy in (
            ("&What", self.what, None),
            ("&Format", self.format, None),
            ("&Size", self.preset, None),
            ("", self._pixels, None),
            ("&Rounds", self._rounds, self.first),
            ("&Theme", self.theme, None),
            ("", self.titled, None),
            ("", self.whole_runs, None),
            ("&Name", self.name, None),
            ("F&older", holder(row(self.folder, self.browse, grow=self.folder)), self.folder),
        ):
            self._form.addRow(text := label(caption), field)
            text.setBuddy(buddy or field)

        self.preset.setCurrentIndex(_SIZES.index((1280, 720)))
        self._preset_chosen()
        self._offer_chosen()
        self.what.currentIndexChanged.connect(self._offer_chosen)
        self.format.currentIndexChanged.connect(self._format_chosen)
        self.preset.currentIndexChanged.connect(self._preset_chosen)
        self.first.valueChanged.connect(
            lambda first: self.last.setValue(max(first, min(self.last.value(), first + MAX_GIF_ROUNDS - 1)))
        )
        self.last.valueChanged.connect(
            lambda last: self.first.setValue(min(last, max(self.first.value(), last - MAX_GIF_ROUNDS + 1)))
        )
        self.name.textEdited.connect(self._name_typed)
        for box in (self.width_box, self.height_box, self.first, self.last):
            box.valueChanged.connect(self.changed)
        self.theme.currentIndexChanged.connect(self.changed)
        self.titled.toggled.connect(self.changed)
        self.whole_runs.toggled.connect(self.changed)

    @property
    def offer(self) -> Offer:
        return self._offers[int(self.what.currentData())]

    @property
    def suffix(self) -> str:
        return str(self.format.currentData())

    @property
    def stem(self) -> str:
        name = self.name.text().strip()
        return next((name[: -len(each)] for each in _FORMATS if name.lower().endswith(each)), name)

    def export(self) -> Export:
        name = self.name.text().strip()
        name = (
            name if name.lower().endswith(self.suffix) and self.stem else (self.stem or self.offer.stem) + self.suffix
        )
        painted = self.suffix in _PAINTED
        size = (self.width_box.value(), self.height_box.value()) if painted else (1280, 720)
        rounds = range(self.first.value() - 1, self.last.value()) if self._form.isRowVisible(self._rounds) else None
        path = Path(self.folder.text().strip()).expanduser() / name
        dark = self.theme.currentData() == "dark"
        return Export(
            self.offer.subject, path, dark, size, rounds, self.titled.isChecked(), self.whole_runs.isChecked()
        )

    def _offer_chosen(self) -> None:
        offer = self.offer
        before = self.format.currentData()
        with QSignalBlocker(self.format):
            self.format.clear()
            for suffix in offer.suffixes:
                self.format.addItem(_FORMATS[suffix], suffix)
            self.format.setCurrentIndex(max(0, self.format.findData(before)))
        if isinstance(offer.subject, RunSubject) and (count := offer.subject.trace.whole_rounds) != self.last.maximum():
            last = max(_GIF_ROUNDS, offer.subject.scene.frame.round_index + 1)
            self.first.setMaximum(max(1, count))
            self.last.setMaximum(max(1, count))
            self.last.setValue(last)
            self.first.setValue(self.last.value() - _GIF_ROUNDS + 1)
        if not self.name.isModified():
            self.name.setText(offer.stem)
        self._format_chosen()

    def _format_chosen(self) -> None:
        subject = self.offer.subject
        typed = self.name.isModified()
        if not self.name.text().lower().endswith(self.suffix):
            self.name.setText(self.stem + self.suffix)
            self.name.setModified(typed)
        painted = self.suffix in _PAINTED
        for field, shown in (
            (self.preset, painted),
            (self._pixels, painted and self.preset.currentIndex() == len(_SIZES)),
            (
                self._rounds,
                self.suffix == ".gif" and isinstance(subject, RunSubject) and subject.trace.whole_rounds > 0,
            ),
            (self.theme, painted),
            (self.titled, painted and not isinstance(subject, LessonSubject)),
            (self.whole_runs, self.suffix == ".zip"),
        ):
            self._form.setRowVisible(field, shown)
        self.changed.emit()

    def _preset_chosen(self) -> None:
        place = self.preset.currentIndex()
        self._form.setRowVisible(self._pixels, place == len(_SIZES))
        if place < len(_SIZES):
            self.width_box.setValue(_SIZES[place][0])
            self.height_box.setValue(_SIZES[place][1])

    def _name_typed(self, name: str) -> None:
        if (place := self.format.findData(Path(name.strip()).suffix.lower())) >= 0:
            self.format.setCurrentIndex(place)

    def _choose_folder(self) -> None:
        dialog = QFileDialog(self, "Choose a folder", self.folder.text())
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly)
        dialog.fileSelected.connect(self.folder.setText)
        dialog.open()
