"""How far the install behind the window has got."""

from PySide6.QtWidgets import QFrame, QProgressBar

from draftscope.app.session.session import Session
from draftscope.widgets.controls.basic import ElidedLabel, button, column, holder, label, restyle, row
from draftscope.widgets.panels.stage.loading import progress_text

_INSTALLING = "Installing the libraries that run models. Recordings and lessons work meanwhile."
_RESTART = "Everything is installed. At the first Run, Draftscope restarts and comes back to where you are."


class InstallBar(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._installation = installation = session.installation
        self._layout = session.layout
        self.setObjectName("banner")
        self.message = label(wrap=True)
        self.status = ElidedLabel("note")
        self.message.setIndent(6)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress of the install")
        lines = column(self.status, self.bar)
        lines.setSpacing(2)
        lines.setContentsMargins(0, 0, 6, 2)
        self._progress = holder(lines)
        self.retry = button("Try again", installation.begin, primary=True)
        self.restart = button("Restart now", installation.restart_wanted.emit)
        layout = row(self.message, self._progress, self.retry, self.restart, margin=4)
        layout.setStretch(0, 3)
        layout.setStretch(1, 2)
        self.setLayout(layout)
        installation.changed.connect(self._follow)
        installation.jobs.progressed.connect(self._show_progress)
        session.layout.changed.connect(self._follow)
        self.hide()

    def _follow(self) -> None:
        state = self._installation.state
        self.setVisible(state != "ready" and not self._layout.now.presenting)
        if state != "ready":
            words = {"installing": _INSTALLING, "needs a restart": _RESTART}
            self.message.setText(words.get(state, self._installation.problem))
            self.setAccessibleName(self.message.text())
            restyle(self, "error", state == "failed")
            self._progress.setVisible(state == "installing")
            self.retry.setVisible(state == "failed")
            self.restart.setVisible(state == "needs a restart")

    def _show_progress(self) -> None:
        jobs = self._installation.jobs
        self.status.setText(progress_text(jobs))
        self.bar.setValue(round(100 * (jobs.progress.fraction or 0)))
