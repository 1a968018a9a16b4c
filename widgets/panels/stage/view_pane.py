"""One view in the window: its picture, its controls and its sentence."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, QVariantAnimation
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from draftscope.app.analysis.scene import Scene
from draftscope.app.session.playback import Playback
from draftscope.app.session.session import Session
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Phase
from draftscope.widgets.controls.basic import button, column, combo, holder, label, plain_tip, row, slider, tool
from draftscope.widgets.controls.flow import Flow
from draftscope.widgets.controls.style import Appearance
from draftscope.widgets.panels.stage.view_widget import ViewWidget
from draftscope.widgets.views.view import (
    CAPTION_HEIGHT,
    Button,
    Control,
    KernelsOffer,
    Selector,
    Slider,
    TextInput,
    View,
    paint_caption,
    paint_picture,
)

_COUNT_UP_MS = 1500
_MAX_ENTRY = 200
_LEAST_SLIDER, _LEAST_ENTRY = 60, 170  # in pixels
_ARROW = 2.6  # a drop-down list's, with its padding, in lines of text

Show = Callable[[Scene], None]


def _caption_scene(playback: Playback) -> Scene:
    """The scene for the caption. The sentence says what is moving, but tells no verdict before it lands."""
    frame = playback.scene.frame
    if playback.in_real_time:
        return playback.still_scene
    return playback.scene.at(frame.last_landing if frame.phase == Phase.JUDGE else Frame(frame.trace, frame.step))


def _slider(control: Slider, playback: Playback, appearance: Appearance) -> tuple[QWidget, Show]:
    positions = control.positions
    bar = slider(control.label, 0, len(positions) - 1, page=1 if control.notches else 10)
    value = label(role="heading")
    bar.setMinimumWidth(_LEAST_SLIDER)

    def moved(position: int) -> None:
        playback.set_playing(False)
        playback.set_values({control.name: positions[position]})

    def show(scene: Scene) -> None:
        now = control.value(scene)
        bar.blockSignals(True)
        bar.setValue(min(range(len(positions)), key=lambda index: abs(positions[index] - now)))
        bar.blockSignals(False)
        widest = max(
            value.fontMetrics().horizontalAdvance(control.wording(each)) for each in (control.low, control.high)
        )
        value.setMinimumWidth(widest + 10)
        value.setText(control.wording(now))

    def colour() -> None:
        value.setStyleSheet(f"QLabel {{ color: {getattr(appearance.theme.colours, control.ink)}; }}")

    if control.ink:
        appearance.changed.connect(colour)
        colour()
    bar.valueChanged.connect(moved)
    return holder(row(label(control.label), bar, value, grow=bar)), show


def _choice(control: Selector, playback: Playback) -> tuple[QWidget, Show]:
    buttons = {value: tool(text, checkable=True) for value, text in control.options.items()}
    for value, each in buttons.items():
        each.setAutoExclusive(True)
        each.clicked.connect(lambda _=False, value=value: playback.set_values(control.outcome(value)))
    result = Flow(dict.fromkeys(buttons.values(), False))
    result.setAccessibleName(control.label)

    def show(scene: Scene) -> None:
        offered = dict(control.stops(scene))
        for value, each in buttons.items():
            each.setVisible(value in offered)
        buttons[control.value(scene)].setChecked(True)

    return result, show


def _drop_down(control: Selector, playback: Playback) -> tuple[QWidget, Show]:
    box = combo(control.label, {})
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # so that the space bar goes on playing and pausing
    box.setMaxVisibleItems(len(control.options))
    box.activated.connect(lambda index: playback.set_values(control.outcome(box.itemData(index))))

    def show(scene: Scene) -> None:
        stops = control.stops(scene)
        if [box.itemData(index) for index in range(box.count())] != [stop.value for stop in stops]:
            box.clear()
            for stop in stops:
                box.addItem(stop.label, stop.value)
        widest = max(box.fontMetrics().horizontalAdvance(stop.label) for stop in stops)
        box.setMinimumWidth(widest + round(_ARROW * box.fontMetrics().height()))
        box.setCurrentIndex(box.findData(control.value(scene)))

    return holder(row(box)), show


def _button(control: Button, playback: Playback) -> tuple[QWidget, Show]:
    def press() -> None:
        playback.set_playing(False)
        playback.set_values(control.press(playback.still_scene))
        if control.count_up:
            start = counter.endValue() if counter.state() == counter.State.Running else None
            start = round(playback.scene.number(control.name, 0)) if start is None else start
            counter.stop()
            counter.setStartValue(start)
            counter.setEndValue(start + control.count_up)
            counter.setDuration(_COUNT_UP_MS if playback.animated else 1)
            counter.start()

    result = button(control.label, press)
    counter = QVariantAnimation(result)
    counter.valueChanged.connect(
        lambda count: playback.set_values({control.name: count}) if counter.state() == counter.State.Running else None
    )
    return result, lambda scene: None


def _entry(control: TextInput, session: Session) -> tuple[QWidget, Show]:
    edit = QLineEdit(placeholderText=control.label, maxLength=_MAX_ENTRY)
    playback = session.playback
    runner = session.runner
    edit.setAccessibleName(control.label)
    edit.setMinimumWidth(_LEAST_ENTRY)
    edit.textEdited.connect(lambda: playback.set_playing(False))

    def submit() -> None:
        scene = playback.still_scene
        text = edit.text()
        if text.strip():
            edit.clear()
            loaded = runner.loaded_target == scene.frame.trace.header.settings.target and runner.can_branch()
            if loaded and control.needs_model(scene, text):
                runner.what_if(text, round_index=scene.frame.whole_rounds)
            else:
                playback.set_values(control.submit(scene, text))

    edit.returnPressed.connect(submit)
    return holder(row(edit, button("Check", submit, primary=True), grow=edit)), lambda scene: None


def _kernels_offer(control: KernelsOffer, session: Session) -> tuple[QWidget, Show]:
    def accept() -> None:
        trace = session.playback.trace
        session.show_page("lab")
        session.lab.compare_kernels(trace)

    return button(control.label, accept), lambda scene: None


def _control(control: Control, session: Session, appearance: Appearance) -> tuple[QWidget, Show]:
    if isinstance(control, KernelsOffer):
        return _kernels_offer(control, session)
    if isinstance(control, TextInput):
        return _entry(control, session)
    if isinstance(control, Slider):
        return _slider(control, session.playback, appearance)
    if isinstance(control, Selector):
        return (_drop_down if control.drops_down else _choice)(control, session.playback)
    assert isinstance(control, Button)
    return _button(control, session.playback)


class ViewPane(QWidget):
    def __init__(self, view: View, session: Session, appearance: Appearance) -> None:
        super().__init__()
        self.view = view
        self._session = session
        self._playback = session.playback
        self._appearance = appearance
        paint = partial(paint_picture, view, view.new_painter())
        self.picture = ViewWidget(view.title, paint, session.playback, appearance, self._scene, view.zoomable)
        self.caption = ViewWidget(
            "What happened", partial(paint_caption, view), session.playback, appearance, _caption_scene
        )
        self._controls = [(control, *_control(control, session, appearance)) for control in view.controls]
        strip = column(*self._flows())
        strip.setSpacing(3)
        strip.setContentsMargins(6, 0, 6, 0)
        for control, widget, _ in self._controls:
            widget.setToolTip(plain_tip(control.help))
        layout = column(self.picture, strip, self.caption, grow=self.picture)
        layout.setSpacing(2)
        self.setLayout(layout)
        self._followed: tuple[Scene, float | None] | None = None
        for signal in (session.playback.changed, session.playback.state_changed):
            signal.connect(self._follow)
        for signal in (session.layout.changed, session.lesson.changed, session.runner.changed, appearance.changed):
            signal.connect(self._follow_afresh)
        appearance.changed.connect(self._fit)
        self._fit()

    def _flows(self) -> list[Flow]:
        """Where lists come and go, the choices have a row of their own, so that nothing moves under the pointer."""
        stretches = {widget: isinstance(control, Slider | TextInput) for control, widget, _ in self._controls}
        if not any(isinstance(control, Selector) and control.drops_down for control in self.view.controls):
            return [Flow(stretches)]
        return [Flow({widget: own for widget, own in stretches.items() if own is wanted}) for wanted in (True, False)]

    def _scene(self, playback: Playback) -> Scene:
        scene = playback.scene if self.view.moves else playback.still_scene
        return scene.before_round if self._session.layout.hides_future and not self.view.hides_future else scene

    def _offers(self, control: Control) -> bool:
        """A lesson's step that names one control for its picture has that one alone, as on the students' page."""
        if isinstance(control, KernelsOffer) and not self._session.lab.kernels_request(self._playback.trace):
            return False  # only the session can tell whether its files are here, and whether we run them
        slide = self._session.lesson.slide if self._session.lesson_has_stage else None
        if slide is None or self.view.name not in slide.step.views or not slide.step.control:
            return True
        group = control.group if isinstance(control, Button) else ""
        fellows = [each for each in self.view.controls if group and isinstance(each, Button) and each.group == group]
        return any(each.name == slide.step.control for each in (control, *fellows))

    def _fit(self) -> None:
        self.caption.setFixedHeight(round(CAPTION_HEIGHT * self._appearance.theme.unit) + 4)

    def showEvent(self, event: QShowEvent) -> None:
        self._follow_afresh()

    def _follow_afresh(self) -> None:
        self._followed = None
        self._follow()
        self.picture.refresh()

    def _follow(self) -> None:
        playback = self._playback
        if not self.isVisible():
            return
        scene = playback.still_scene if playback.moving or playback.in_real_time else self._scene(playback)
        if (state := (scene, scene.frame.plain_speed)) == self._followed:
            return
        self._followed = state
        usable = not self.view.lacking(scene.frame.trace)
        for control, widget, show in self._controls:
            widget.setVisible(usable and control.shown(scene) and self._offers(control))
            if not widget.isHidden():
                show(scene)
        if not self._playback.in_real_time:
            describe = self.view.describe or self.view.caption
            self.picture.setAccessibleDescription(describe(scene) if describe and usable else self.view.help)
