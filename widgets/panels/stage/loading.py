"""What the stage shows while a run's models download and load."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QProgressBar

from draftscope.app.analysis.labels import short_name
from draftscope.app.drafters.registry import kind_named
from draftscope.app.engine.options import models_of
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.session import Session
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import Card, column, holder, label, row
from draftscope.widgets.panels.first_run_steps import FirstRunSteps

_PROMPT_CHARACTERS = 200


def progress_text(jobs: Jobs) -> str:
    left = jobs.seconds_left
    if left is None:
        return jobs.progress.message
    return f"{jobs.progress.message}, about {f'{left / 60:.0f} min' if left > 90 else f'{max(1, round(left))} s'} left"


class LoadingCard(Card):
    def __init__(self, session: Session, actions: ActionSet) -> None:
        super().__init__()
        self._session = session
        self.models = label(role="display", wrap=True)
        self.prompt = label(role="aside", wrap=True)
        self.status = label(role="prose", wrap=True)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress")
        for each in (self.models, self.prompt, self.status):
            each.setAlignment(Qt.AlignmentFlag.AlignCenter)
        buttons = row(None, actions.button("stop"), actions.button("tour", "Take the tour meanwhile"), None)
        self.steps = FirstRunSteps(session.jobs)
        middle = column(None, self.models, self.prompt, self.bar, self.status, self.steps, buttons, None)
        middle.setSpacing(18)
        layout = row(None, holder(middle), None)
        for index, share in enumerate((1, 3, 1)):
            layout.setStretch(index, share)
        self.setLayout(layout)
        session.runner.changed.connect(self._follow)
        session.jobs.progressed.connect(self._follow)

    def _follow(self) -> None:
        settings = self._session.runner.awaited
        jobs = self._session.jobs
        if settings is None:
            return
        target, *drafts = [*map(short_name, models_of(settings))] or ["Your server"]
        drafter = drafts[0] if drafts else kind_named(settings.drafter).noun
        self.models.setText(
            f"{target}, guessed by {drafter}" if settings.speculates and not settings.server else target
        )
        self.prompt.setText(" ".join(settings.prompt[:_PROMPT_CHARACTERS].split()))
        self.status.setText(progress_text(jobs))
        self.bar.setValue(round(100 * (jobs.progress.fraction or 0)))
