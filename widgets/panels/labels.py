"""The window that compares the labels of the library's watched replies."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QHeaderView, QTreeWidgetItem, QWidget

from draftscope.app.analysis import label_words
from draftscope.app.analysis.label_comparison import LabelComparison
from draftscope.app.analysis.labels import one_line
from draftscope.app.session.relay import Watching
from draftscope.widgets.controls.basic import button, column, combo, label, row, table

_HOW = (
    "Watch your chats under a label such as “off”. Then restart your server with another setup, give another label, "
    "and chat on. Sending the same prompts again gives the surest answer."
)


def _item(cells: Sequence[str]) -> QTreeWidgetItem:
    return QTreeWidgetItem([one_line(cell) for cell in cells])


class LabelsWindow(QDialog):
    def __init__(self, parent: QWidget, relay: Watching) -> None:
        super().__init__(parent)
        self._relay = relay
        self._shown: list[LabelComparison] = []
        self._chosen = ""  # by the user; until then, the latest is shown
        self.setWindowTitle("Compare labels")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.choice = combo("Labels to compare", {})
        self.verdict = label(role="finding", wrap=True)
        self.table = table("Speeds by kind of text and users", ())
        self.table.setObjectName("figures")
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.notes = label(role="aside", wrap=True)
        for words in (self.verdict, self.notes):
            words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        close = button("Close", self.close)
        close.setAutoDefault(False)
        layout = column(self.choice, self.verdict, self.table, self.notes, None, row(None, close), margin=14)
        layout.setStretchFactor(self.table, 1)
        layout.setSpacing(10)
        self.setLayout(layout)
        self.resize(parent.width() * 2 // 3, parent.height() * 3 // 5)
        self.choice.activated.connect(self._choose)
        relay.changed.connect(self._follow)
        self.finished.connect(lambda: relay.changed.disconnect(self._follow))
        relay.read_labels()
        self._follow()

    def _choose(self) -> None:
        self._chosen = self.choice.currentText()
        self._show()

    def _follow(self) -> None:
        self._shown = self._relay.comparisons
        titles = [label_words.title(comparison) for comparison in self._shown]
        if titles != [self.choice.itemText(index) for index in range(self.choice.count())]:
            self.choice.clear()
            self.choice.addItems(titles)
            self.choice.setCurrentIndex(titles.index(self._chosen) if self._chosen in titles else 0)
        self.choice.setVisible(len(titles) > 1)
        self._show()

    def _show(self) -> None:
        self.table.setVisible(bool(self._shown))
        self.table.clear()
        if not self._shown:
            reading = self._relay.reading_labels
            self.verdict.setText("Reading the library…" if reading else "There aren't two labels to compare yet.")
            self.notes.setText("" if reading else _HOW)
            return
        comparison = self._shown[self.choice.currentIndex()]
        headings, *rows = label_words.table(comparison)
        self.verdict.setText(label_words.verdict(comparison))
        self.table.setHeaderItem(_item(headings))
        self.table.addTopLevelItems([_item(cells) for cells in rows])
        self.notes.setText(" ".join(label_words.notes(comparison)))
