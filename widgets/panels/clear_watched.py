"""Clearing watched chats by their age, once or from now on."""

from PySide6.QtWidgets import QCheckBox, QSpinBox, QWidget

from draftscope.app.analysis.labels import counted
from draftscope.app.library.upkeep import is_expired
from draftscope.app.library.usage import size_of
from draftscope.app.session.session import Session
from draftscope.widgets.controls.basic import label
from draftscope.widgets.controls.dialog import FormDialog

_USUAL_DAYS = 30
_MOST_DAYS = 3650
_INTRO = "Replies that you have pinned or renamed stay, and so do your own runs. This can't be undone."


class ClearWatchedDialog(FormDialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        standing = session.retention.days
        self.days = QSpinBox(minimum=0, maximum=_MOST_DAYS, value=standing or _USUAL_DAYS, suffix=" days")
        self.days.setSpecialValueText("any age")
        self.always = QCheckBox("Keep deleting replies as they reach this age")
        self.always.setChecked(standing > 0)
        self.effect = label(wrap=True)
        entries: dict[str, QWidget] = {"Older than": self.days, "From now on": self.always, "Now": self.effect}
        super().__init__(parent, "Clear watched chats", _INTRO, entries, "Clear")
        self._session = session
        self.cancel.setDefault(True)  # so that Enter after a typed number deletes nothing
        self.days.valueChanged.connect(self._follow)
        self.always.toggled.connect(self._follow)
        session.library.changed.connect(self._follow)
        self.finished.connect(lambda: session.library.changed.disconnect(self._follow))
        self.accepted.connect(self._clear)
        self._follow()

    def _follow(self) -> None:
        library = self._session.library
        days = self.days.value()
        doomed = [entry for entry in library.entries if is_expired(entry, days)]
        self.always.setEnabled(days > 0)
        self.confirm.setEnabled(not library.listing)
        self.confirm.setText("Clear" if doomed else "Done")
        if library.listing:
            self.effect.setText("Counting…")
        elif doomed:
            self.effect.setText(f"Deletes {counted(len(doomed), 'reply', 'replies')}, and frees {size_of(doomed)}.")
        else:
            self.effect.setText("No reply is that old.")

    def _clear(self) -> None:
        session = self._session
        days = self.days.value()
        with session.notices.reporting():
            if not self.always.isChecked():
                session.retention.choose(0)
            elif days:  # clearing all of them once leaves the standing choice as it is
                session.retention.choose(days)
        session.library.clear_watched(days)
