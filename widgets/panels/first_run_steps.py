"""The steps of a first run in a row: those that are done, the present one, and those to come."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from draftscope.app.progress import STEP_NAMES, Stage
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.widgets.controls.basic import column, label, restyle, row


class FirstRunSteps(QWidget):
    """Hidden unless the job is a first run."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self._jobs = jobs
        self._seen: set[Stage] = set()
        self.steps = {step: label(role="step") for step in STEP_NAMES}
        note = label("Only a first run takes all these steps. Later ones just load.", "aside", wrap=True)
        note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        steps = row(None, *self.steps.values(), None)
        steps.setSpacing(28)
        self.setLayout(column(steps, note))
        self.hide()
        jobs.started.connect(self._forget)
        jobs.progressed.connect(self._follow)

    def _forget(self) -> None:
        self._seen.clear()

    def _follow(self) -> None:
        progress = self._jobs.progress
        self._seen.update(progress.steps)
        self.setVisible(bool(self._seen))
        for step, shown in self.steps.items():
            name = STEP_NAMES[step].capitalize()
            shown.setVisible(step in self._seen)
            shown.setText(name if step in progress.steps else f"✓ {name}")
            restyle(shown, "present", step is progress.stage)
