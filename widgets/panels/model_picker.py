"""Choosing a model: one that is already here, a file, a folder or a hub name."""

from collections.abc import Callable, Iterator

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QFileDialog, QHeaderView, QLineEdit, QTreeWidgetItem, QWidget

from draftscope.app.analysis.labels import harmless, short_name
from draftscope.app.session.jobs.job import Job, JobContext
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.model_choices import ModelChoice, model_choices
from draftscope.app.session.session import Session
from draftscope.app.settings.declaration import Setting
from draftscope.app.settings.schema import Settings
from draftscope.widgets.controls.basic import button, column, label, plain_tip, row, table

_COLUMNS = ("Model", "Format", "Size", "")
_CHOICE = Qt.ItemDataRole.UserRole
_POLL_MS = 60


class ModelPicker(QDialog):
    def __init__(
        self,
        parent: QWidget,
        session: Session,
        setting: Setting,
        settings: Settings | None = None,
        chosen: Callable[[str], None] | None = None,
    ) -> None:
        """It changes the next run's settings, unless it is given others, and whom to tell."""
        super().__init__(parent.window())
        settings = settings or session.setup.chosen
        self._session = session
        self._setting = setting
        self._chosen = chosen
        self._target = "" if setting.name == "target" else settings.target
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(f"Choose the {setting.label.lower()}")
        self.table = table("Models on this machine", _COLUMNS)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setSectionResizeMode(3, QHeaderView.ResizeMode.Stretch)
        self.table.currentItemChanged.connect(self._pick)
        self.table.itemDoubleClicked.connect(self.accept)
        self.name = QLineEdit(settings.value(setting), placeholderText=setting.placeholder)
        self.name.setAccessibleName(f"{setting.label}: a hub name, REPO:QUANT, a folder or a GGUF file")
        self.remark = label("Looking for models…", "note", wrap=True)
        choose = button("Choose", self.accept, primary=True)
        choose.setDefault(True)
        needs = f"A drafter for {short_name(self._target)} has to have its tokens, or to have been trained on it."
        intro = needs if self._target else setting.help
        typed = row(
            self.name, button("File…", self._browse_file), button("Folder…", self._browse_folder), grow=self.name
        )
        ends = row(button("Also search a folder…", self._add_folder), None, button("Cancel", self.reject), choose)
        self.setLayout(
            column(label(intro, wrap=True), self.table, self.remark, typed, ends, grow=self.table, margin=12)
        )
        line = parent.fontMetrics().height()
        self.resize(min(parent.window().width() - 2 * line, 56 * line), min(parent.window().height(), 27 * line))

        self.search = Jobs(session.notices)
        timer = QTimer(self, interval=_POLL_MS)
        timer.timeout.connect(self.search.poll)
        timer.start()
        self.finished.connect(lambda: self.search.stop())
        self.accepted.connect(self._apply)
        self._search()

    def _search(self) -> None:
        folders = list(self._session.preferences.model_folders)
        target = self._target

        def work(context: JobContext) -> Iterator[ModelChoice]:
            for choice in model_choices(folders, target):
                context.monitor.report("Looking for models")
                yield choice

        self.search.start(Job(work, self._add, self._describe, self.table.clear))

    def _add(self, choices: list[ModelChoice]) -> None:
        for choice in choices:
            size = "" if choice.bytes is None else f"{choice.bytes / 1e9:.2f} GB"
            item = QTreeWidgetItem(
                [harmless(text) for text in (short_name(choice.name), choice.format, size, choice.remark)]
            )
            item.setData(0, _CHOICE, choice)
            for place in range(len(_COLUMNS)):
                item.setToolTip(place, plain_tip(f"{choice.name}\n{choice.remark}"))
                if not choice.usable:
                    item.setForeground(place, self.palette().placeholderText())
            rows = (self.table.topLevelItem(index) for index in range(self.table.topLevelItemCount()))
            usable = sum(each.data(0, _CHOICE).usable for each in rows if each)
            self.table.insertTopLevelItem(usable if choice.usable else self.table.topLevelItemCount(), item)
            if choice.name == self.name.text():
                self.table.setCurrentItem(item)

    def _describe(self) -> None:
        item = self.table.currentItem()
        self.remark.setText(item.text(3) if item else "Or give a hub name, REPO:QUANT, a folder or a GGUF file.")

    def _pick(self) -> None:
        self._describe()
        if item := self.table.currentItem():
            self.name.setText(item.data(0, _CHOICE).name)

    def _browse_file(self) -> None:
        self.name.setText(
            QFileDialog.getOpenFileName(self, "Choose a model", "", "GGUF (*.gguf)")[0] or self.name.text()
        )

    def _browse_folder(self) -> None:
        self.name.setText(QFileDialog.getExistingDirectory(self, "Choose a model's folder") or self.name.text())

    def _add_folder(self) -> None:
        folders = self._session.preferences.model_folders
        if (folder := QFileDialog.getExistingDirectory(self, "Choose a folder of models")) and folder not in folders:
            folders.append(folder)
            self._search()

    def _apply(self) -> None:
        name = self.name.text().strip()
        if self._chosen:
            self._chosen(name)
        elif name:
            self._session.setup.set(server="", **{self._setting.name: name})
