"""The lab's page: pick a question, see a real result, and measure it on your own models."""

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QCheckBox, QListWidget, QStackedWidget, QWidget

from draftscope.app.analysis.kernel_names import measured_on
from draftscope.app.analysis.labels import harmless, short_name
from draftscope.app.analysis.scene import Scene
from draftscope.app.session.lab import TRAIN, WILL_IT_PAY
from draftscope.app.session.session import Session
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.basic import Card, column, combo, holder, label, row
from draftscope.widgets.controls.style import Appearance
from draftscope.widgets.drawing.canvas import Canvas
from draftscope.widgets.drawing.result_chart import ResultChart
from draftscope.widgets.drawing.theme import font
from draftscope.widgets.panels.lab.pay.page import PayPage
from draftscope.widgets.panels.lab.running import JobProgress, PromptChoice
from draftscope.widgets.panels.lab.train_page import TrainPage
from draftscope.widgets.panels.stage.view_widget import ViewWidget
from draftscope.widgets.views.lab import paint_own_picture


class LabPage(Card):
    """The list of topics beside the chosen one's chart or page, and the controls that run it."""

    def __init__(self, session: Session, actions: ActionSet, appearance: Appearance) -> None:
        super().__init__()
        self._lab = session.lab
        self._jobs = session.jobs
        self._appearance = appearance
        self.topics = QListWidget()
        self.topics.setWordWrap(True)
        self.topics.setTextElideMode(Qt.TextElideMode.ElideNone)
        self.topics.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.topics.setSpacing(3)
        self.topics.setAccessibleName("Experiments")
        self.topics.addItems(list(self._lab.entries))
        self.heading = label(role="heading")
        self.provenance = label(role="note", wrap=True)
        self.conclusion = label(role="prose", wrap=True)
        self.chart = ResultChart()
        self.comparison = ViewWidget("The comparison", self._paint_comparison, session.playback, appearance)
        self.pay = PayPage(session, actions, appearance)
        self.train = TrainPage(session, actions)
        self.unmeasured = label("Nothing is measured yet. Press Run to measure it on your models.", "prose", wrap=True)
        self.unmeasured.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._stack = QStackedWidget()
        for page in (self.chart, self.comparison, self.unmeasured, self.pay, self.train):
            self._stack.addWidget(page)

        self.group = combo("Series", {})
        self.prompts = PromptChoice(self._lab)
        self.accept_all = QCheckBox("Accept every guess")
        self.run_button = actions.button("run", "Run on my models", primary=True)
        self.stop_button = actions.button("stop")
        self.progress = JobProgress(self._jobs, "Progress of the experiment")
        buttons = row(self.prompts, self.accept_all, self.run_button, self.stop_button, grow=self.prompts)
        self.controls = holder(column(buttons, self.progress))
        parts = (row(self.heading, None, self.group), self.provenance, self._stack, self.conclusion, self.controls)
        main = holder(column(*parts, grow=self._stack))
        self.setLayout(across := row(self.topics, main, grow=main, margin=10))
        across.setSpacing(14)

        self.topics.itemSelectionChanged.connect(self._choose_topic)
        self.group.activated.connect(lambda: self._lab.show_group(self.group.currentData()))
        self.accept_all.clicked.connect(self._lab.set_accept_all)
        self._lab.changed.connect(self._follow)
        self._jobs.changed.connect(self._follow_job)
        appearance.changed.connect(self._follow_theme)
        for follow in (self._follow_theme, self._follow, self._follow_job, self.progress.follow):
            follow()

    def _choose_topic(self) -> None:
        for item in self.topics.selectedItems():
            self._lab.show(self._lab.entries[item.text()])

    def _paint_comparison(self, canvas: Canvas, rect: QRectF, scene: Scene) -> None:
        if result := self._lab.result:
            paint_own_picture(canvas, rect, result, scene if self._lab.presented else None)

    def _follow_theme(self) -> None:
        theme = self._appearance.theme
        self.topics.setFixedWidth(12 * theme.unit)
        metrics = QFontMetrics(font(theme.unit - 1))
        for index in range(self.topics.count()):  # Qt's own heights leave out the padding, and cut some titles short
            item = self.topics.item(index)
            wrapped = metrics.boundingRect(0, 0, 10 * theme.unit, 0, Qt.TextFlag.TextWordWrap, item.text())
            item.setSizeHint(QSize(theme.unit, wrapped.height() + theme.unit * 2 // 3))
        self.chart.set_theme(theme)
        self.train.set_theme(theme)

    def _page(self) -> QWidget:
        lab = self._lab
        result = lab.result
        if not (lab.presented or lab.without_topic):
            if lab.topics[lab.topic].title == WILL_IT_PAY:
                return self.pay
            if lab.topic == TRAIN:
                return self.train
        if result is None:
            return self.unmeasured
        return self.comparison if result.has_own_picture else self.chart

    def _follow(self) -> None:
        lab = self._lab
        result = lab.result
        topic = lab.topics[lab.topic]
        own = lab.own_result
        alone = lab.presented or lab.without_topic
        page = self._page()
        charted = page in (self.chart, self.comparison)
        self.topics.blockSignals(True)
        self.topics.setCurrentRow(-1 if lab.without_topic else list(lab.entries).index(topic.title))
        self.topics.blockSignals(False)
        self.topics.setVisible(lab.presented is None)
        self.heading.setText(alone.question if alone else topic.title)
        self.heading.setVisible(page is not self.pay)
        self._stack.setCurrentWidget(page)
        self.controls.setVisible(not alone and page not in (self.pay, self.train))
        self.conclusion.setVisible(charted and not lab.presented)
        self.accept_all.setVisible(topic.takes_accept_all)
        self.accept_all.setChecked(lab.accept_all)
        self.provenance.setVisible(charted)
        self.group.clear()
        self.group.addItem("All prompts together", "")
        for group in lab.groups:
            self.group.addItem(f"By kind of prompt: {harmless(group)}", group)
        self.group.setCurrentIndex(self.group.findData(lab.group))
        self.group.setVisible(bool(lab.groups))
        if result and charted:
            origin = "Bundled result" if own is None else "Your result" if own.complete else "Your result, incomplete"
            where = measured_on(result.machine, result.kernel)
            target = short_name(result.target)
            subject = f"replays of a text that {target} wrote" if result.ranking else f"{target} on {where}"
            self.provenance.setText(f"{origin}: {subject}.")
            self.conclusion.setText(result.conclusion)
            self.chart.show_result(result, lab.group)
            self.comparison.setAccessibleDescription(harmless(result.conclusion))
            self.comparison.update()

    def _follow_job(self) -> None:
        self.stop_button.setVisible(self._jobs.busy)
