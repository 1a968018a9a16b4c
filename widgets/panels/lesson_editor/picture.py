"""The fields for what a step shows: the run, the place in it and the views."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, get_args

from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QSpinBox, QWidget

from draftscope.app.analysis.labels import harmless
from draftscope.app.analysis.view_info import Shows, page_view
from draftscope.app.errors import DraftscopeError
from draftscope.app.experiments.registry import EXPERIMENTS
from draftscope.app.lessons.lesson import Landmark, Step
from draftscope.app.library.entries import run_name
from draftscope.app.library.recordings import TITLES
from draftscope.app.results import bundled_names
from draftscope.app.session.layout import NUMBERS, TEXT
from draftscope.app.session.session import Session
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import column, combo, holder, label, row

_ROUND = "round"
_PLACES = {_ROUND: "Round"} | {name: name.capitalize() for name in get_args(Landmark)}
_PHASES = {"draft": "drafting", "verify": "verifying", "judge": "judging", "commit": "committing"}
_BUNDLED = {name: each.question for name, each in EXPERIMENTS.items() if name in bundled_names()}


def _fill(box: QComboBox, choices: Mapping[Any, str], current: object) -> None:
    box.clear()
    for value, text in choices.items():
        box.addItem(harmless(text), value)
    box.setCurrentIndex(list(choices).index(current) if current in choices else -1)


class PictureForm(QWidget):
    def __init__(self, session: Session, actions: ActionSet) -> None:
        super().__init__()
        self._session = session
        self._editor = session.editor
        layout = session.layout
        editor = session.editor
        titles = {name: view.title for name, view in layout.views.items()}
        self.run = combo("Run", {})
        self.against = combo("Against", {})
        self.place = combo("Place in the run", _PLACES)
        self.phase = combo("Phase", _PHASES)
        self.round = QSpinBox(minimum=1)
        self.round.setKeyboardTracking(False)
        self.round.setAccessibleName("Round")
        pictures = {"": "None"} | {name: titles[name] for name in [*layout.named("picture"), *layout.named("page")]}
        sides = {"": "Nothing"} | {name: titles[name] for name in layout.named("side") if name != NUMBERS}
        self.picture = combo("Picture", pictures)
        self.side = combo("Beside it", sides)
        self.highlight = combo("Outline", {})
        self.experiment = combo("Result", {})
        self.ticks = {name: QCheckBox(titles[name]) for name in (TEXT, NUMBERS)}
        self._ticks = holder(row(*self.ticks.values(), None))
        self._place = holder(row(self.place, self.round, self.phase))
        self._form = QFormLayout(verticalSpacing=4)
        rows = {"Run": self.run, "Place": self._place, "Picture": self.picture, "Against": self.against}
        rows |= {"Result": self.experiment, "With": self._ticks, "Beside it": self.side, "Outline": self.highlight}
        for caption, widget in rows.items():
            self._form.addRow(label(caption), widget)
        self.setLayout(column(self._form, actions.button("use-screen"), None))
        self.setFocusProxy(self.run)

        self.run.activated.connect(lambda: self._use_run(self.run, "trace"))
        self.against.activated.connect(lambda: self._use_run(self.against, "against"))
        self.place.activated.connect(self._choose_place)
        self.round.valueChanged.connect(lambda number: editor.set(at=number))
        self.phase.activated.connect(lambda: editor.set(phase=self.phase.currentData()))
        self.highlight.activated.connect(lambda: editor.set(highlight=self.highlight.currentData() or None))
        self.experiment.activated.connect(self._choose_result)
        self.picture.activated.connect(lambda: self._swap(pictures, self.picture.currentData()))
        self.side.activated.connect(lambda: self._swap(sides, self.side.currentData()))
        for name, tick in self.ticks.items():
            tick.setAccessibleName(titles[name])
            tick.clicked.connect(partial(self._toggle, name))

    def _use_run(self, box: QComboBox, field: str) -> None:
        chosen = box.currentData()
        self._editor.use_run(self._session.runs.open[chosen] if isinstance(chosen, int) else chosen, field)

    def _choose_place(self) -> None:
        place = self.place.currentData()
        self._editor.set(at=self.round.value() if place == _ROUND else place, after=0)

    def _choose_result(self) -> None:
        if experiment := self.experiment.currentData():
            self._editor.set(experiment=experiment, result=None)

    def _toggle(self, name: str, *_: object) -> None:
        self._swap({name: ""}, "" if name in self._editor.step.views else name)

    def _swap(self, rivals: Mapping[str, str], name: str) -> None:
        step = self._editor.step
        views = tuple(each for each in (*(each for each in step.views if each not in rivals), name) if each)
        page = page_view([name], self._editor.views)
        if page and page.shows is Shows.RESULT and not (step.experiment or step.result):
            self._editor.set(views=(name,), experiment=next(iter(_BUNDLED)))
        else:
            self._editor.set(views=(name,) if page else views or (TEXT,))
        self.show_step(self._editor.step)

    def _runs(self) -> dict[str | int, str]:
        """The runs to offer: the lesson's own, the open ones by their place in that list, and the recordings."""
        lesson = self._editor.edited
        runs = self._session.runs
        own = dict[str | int, str]()
        held = set()
        for name in (name for step in lesson.steps for name in (step.trace, step.against)):
            if name and name not in TITLES and name not in own:
                own[name] = name
                with suppress(DraftscopeError):
                    own[name] = run_name(lesson.trace(name).header)
                    held.add(lesson.trace(name).header.run_id)
        for index, run in enumerate(runs.open):
            if run.end and not runs.is_recording(run) and run.header.run_id not in held:
                own[index] = runs.title(run)
        own.update(TITLES.items())
        return own

    def show_step(self, step: Step) -> None:
        views = self._session.layout.views
        runs = self._runs()
        page = page_view(step.views, views)
        shows = page.shows if page else Shows.RUN
        _fill(self.run, runs, step.trace)
        _fill(self.against, {"": "Its plain run", **runs}, step.against)
        own = {"": "As it was on screen"} if step.result else {}
        _fill(self.experiment, own | _BUNDLED, "" if step.result else step.experiment)
        outlines = {"": "Nothing"} | {name: views[name].title for name in step.views if name in views}
        _fill(self.highlight, outlines, step.highlight or "")
        for box in (self.picture, self.side):
            box.setCurrentIndex(max([0, *map(box.findData, step.views)]))
        for name, tick in self.ticks.items():
            tick.setChecked(name in step.views)
        numbered = isinstance(step.at, int)
        self.place.setCurrentIndex(self.place.findData(_ROUND if numbered else step.at))
        self.phase.setCurrentIndex(self.phase.findData(step.phase))
        self.phase.setVisible(step.at not in ("start", "first token", "end"))
        self.round.setVisible(numbered)
        self.round.blockSignals(True)
        with suppress(DraftscopeError):
            self.round.setMaximum(max(1, self._editor.edited.trace(step.trace).whole_rounds))
            self.round.setValue(self._editor.edited.slide_of(step, views).frame.round_index + 1)
        self.round.blockSignals(False)
        shown = {
            self.run: shows is not Shows.RESULT,
            self.against: shows is Shows.TWO_RUNS,
            self.experiment: shows is Shows.RESULT,
        }
        for widget in (*shown, self._place, self._ticks, self.side, self.highlight):
            self._form.setRowVisible(widget, shown.get(widget, not page))  # type: ignore[call-overload]
