"""The main window: it lays the panels out around a session, and holds no state of its own."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QGuiApplication, QIcon, QResizeEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QStackedWidget, QWidget

from draftscope.app.session.layout import Page
from draftscope.app.session.session import Session
from draftscope.app.storage.paths import RESOURCES
from draftscope.widgets.controls.actions import ActionSet
from draftscope.widgets.controls.answer_keys import reserve_answer_keys
from draftscope.widgets.controls.basic import column, holder, row
from draftscope.widgets.controls.keys import KeyKeeper
from draftscope.widgets.controls.style import Appearance, qt_palette, style_sheet
from draftscope.widgets.drawing.theme import Theme, palette_for, unit_for
from draftscope.widgets.panels.banner import Banner
from draftscope.widgets.panels.compare_page import ComparePage
from draftscope.widgets.panels.install_bar import InstallBar
from draftscope.widgets.panels.lesson_bar import LessonBar
from draftscope.widgets.panels.lesson_editor.panel import LessonEditorPanel
from draftscope.widgets.panels.library_page import LibraryPage
from draftscope.widgets.panels.prompt_bar import PromptBar
from draftscope.widgets.panels.relay import RelayBar
from draftscope.widgets.panels.setup import ModelBar, SettingsDrawer
from draftscope.widgets.panels.stage.stage import StagePanel
from draftscope.widgets.panels.transport import Transport
from draftscope.widgets.panels.words_page import WordsPage
from draftscope.widgets.shell.actions.go import PAGES
from draftscope.widgets.shell.actions.table import action_table
from draftscope.widgets.shell.clock import Clock
from draftscope.widgets.shell.dialogs import Dialogs
from draftscope.widgets.shell.screens import Screens
from draftscope.widgets.shell.unsaved import UnsavedDialog
from draftscope.widgets.views.registry import VIEWS

_PRESENTATION_ZOOM = 1.3
_FIRST_SIZE = QSize(1440, 810)
_SYNC_MS = 1000


def _lab_page(session: Session, actions: ActionSet, appearance: Appearance) -> QWidget:
    from draftscope.widgets.panels.lab.page import LabPage  # aiohttp isn't needed to open the window

    return LabPage(session, actions, appearance)


def _exercise_page(session: Session, actions: ActionSet, appearance: Appearance) -> QWidget:
    from draftscope.widgets.panels.exercise.page import ExercisePage  # Pygments isn't needed to open the window

    return ExercisePage(session, actions, appearance)


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Draftscope")
        self.setWindowIcon(QIcon(str(RESOURCES / "icon.svg")))
        self.setAcceptDrops(True)
        self.setMinimumSize(800, 500)
        self.session = session = Session(VIEWS.values())
        self.appearance = appearance = Appearance()
        self.dialogs = Dialogs(self, session, appearance)
        self.dialogs.table = action_table(session, self.dialogs)
        self.commands = actions = ActionSet(self, self.dialogs.table, appearance)
        self.screens = Screens(self, session, actions, appearance)
        self.editor: LessonEditorPanel | None = None  # built on first use
        self.words_page: WordsPage | None = None  # likewise

        self.model_bar = ModelBar(session, actions)
        self.drawer = SettingsDrawer(session)
        self.banner = Banner(session.notices)
        self.relay_bar = RelayBar(session, actions)
        self.lesson_bar = LessonBar(session, appearance)
        self.install_bar = InstallBar(session)
        self.stage = StagePanel(session, actions, appearance)
        self.compare = ComparePage(session, appearance)
        self.transport = Transport(session, actions, appearance)
        self.prompt_bar = PromptBar(session, actions)
        self.pages: dict[Page, QWidget] = {"watch": self.stage, "compare": self.compare}
        # Built on first use, so that the window opens sooner.
        self._unbuilt: dict[Page, Callable[[Session, ActionSet, Appearance], QWidget]] = {
            "lab": _lab_page,
            "runs": LibraryPage,
            "exercise": _exercise_page,
        }
        self._stack = QStackedWidget()
        for page in self.pages.values():
            self._stack.addWidget(page)
        tabs = {page: actions.tool(f"page-{page}", "tab") for page in PAGES}
        self.page_tabs = holder(row(None, *tabs.values()))
        self._exercise_tab = tabs["exercise"]
        self._exercise_tab.hide()
        middle = holder(row(self._stack, self.drawer, grow=self._stack))
        bars = (self.model_bar, self.install_bar, self.banner, self.relay_bar, self.lesson_bar)
        layout = column(*bars, middle, self.transport, self.prompt_bar, grow=middle)
        if self.menuBar().isNativeMenuBar():  # it is outside the window, and has no corner
            layout.insertWidget(0, self.page_tabs)
        else:
            self.menuBar().setCornerWidget(self.page_tabs)
        rest = holder(layout)
        self._across = row(rest, grow=rest)
        self._across.setContentsMargins(6, 3, 6, 6)
        self.setCentralWidget(holder(self._across))

        self._presenting = False
        self._state_before = Qt.WindowState.WindowNoState
        self._resized = QTimer(self, singleShot=True, interval=100)
        self._resized.timeout.connect(self.apply_theme)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self.apply_theme)
        session.looks.changed.connect(self.apply_theme)
        session.layout.changed.connect(self._arrange, priority=1)  # before the speaker's window moves this one
        session.editor.changed.connect(self._place_editor)
        session.lesson.changed.connect(self._leave_editor)
        session.runs.showing.connect(self._focus_stage)
        session.class_prompt.changed.connect(self._arrange)
        for signal in (session.lesson.changed, session.class_prompt.changed):
            signal.connect(lambda: reserve_answer_keys(actions, session.lesson_has_stage))
        session.changed.connect(actions.refresh)
        appearance.changed.connect(actions.refresh)
        KeyKeeper(self)
        self.clock = Clock(session, self)
        self._gives_up_work = False
        self._syncing = QTimer(self, interval=_SYNC_MS)
        self._syncing.timeout.connect(self.sync)
        self._syncing.start()
        self._restore_sizes()
        self.apply_theme()
        self._arrange()
        self._focus_stage()

    def _restore_sizes(self) -> None:
        sizes = self.session.preferences.layout
        if not self.restoreGeometry(sizes.get("window", b"")):
            self.resize(self.screen().availableSize().boundedTo(_FIRST_SIZE))
        for name, splitter in self.stage.splitters.items():
            splitter.restoreState(sizes.get(name, b""))

    def _focus_stage(self) -> None:
        self.stage.setFocus()  # away from any field, so that single keys move the cursor

    def _place_editor(self) -> None:
        shown = self.session.editor.lesson is not None and not self.session.layout.now.presenting
        if shown and self.editor is None:
            self.editor = LessonEditorPanel(self.session, self.commands, self.appearance)
            self._across.insertWidget(0, self.editor)
            self.editor.refresh()
            self.commands.refresh()
        if self.editor:
            self.editor.setVisible(shown)

    def _offer_exercise(self) -> None:
        """Its page has a tab once an exercise has been opened."""
        if self._exercise_tab.isHidden() == self.session.exercise.is_open:
            self._exercise_tab.setVisible(self.session.exercise.is_open)
            self.page_tabs.adjustSize()
            self.menuBar().adjustSize()

    def _leave_editor(self) -> None:
        if self.editor and self.editor.isVisible() and not self.session.lesson.active:
            self._focus_stage()

    def _page_on_show(self) -> QWidget:
        now = self.session.layout.now
        if now.page == "watch" and now.dictated == ():
            if self.words_page is None:
                self.words_page = WordsPage(self.session, self.appearance)
                self._stack.addWidget(self.words_page)
            return self.words_page
        if now.page in self._unbuilt:
            self.pages[now.page] = self._unbuilt.pop(now.page)(self.session, self.commands, self.appearance)
            self._stack.addWidget(self.pages[now.page])
            self.commands.refresh()
        return self.pages[now.page]

    def _arrange(self) -> None:
        layout = self.session.layout
        now = self.session.layout.now
        page = self._page_on_show()
        self._place_editor()
        self._offer_exercise()
        if self._stack.currentWidget() is not page:
            self._stack.setCurrentWidget(page)
            if now.presenting or not self.session.lesson.previewing:  # the editor keeps the keyboard
                page.setFocus()
        chooses = layout.shows_controls and now.page != "compare"
        self.model_bar.setVisible(chooses)
        if chooses and now.drawer_open and self.drawer.isHidden() and self.isVisible():
            self.drawer.show()
            self.drawer.preset.setFocus()
        self.drawer.setVisible(chooses and now.drawer_open)
        self.prompt_bar.setVisible((chooses and now.page != "lab") or self.session.class_prompt.open)
        self.transport.setVisible(now.page == "watch" and now.dictated is None)
        self.compare.controls.setVisible(now.dictated is None)
        if (focused := QApplication.focusWidget()) is None or not focused.isVisible():
            page.setFocus()
        if now.presenting != self._presenting:
            self._present(now.presenting)

    def _present(self, presenting: bool) -> None:
        self._presenting = presenting
        self.menuBar().setVisible(not presenting)
        self.page_tabs.setVisible(not presenting)
        if presenting:
            self._state_before = self.windowState()
            self.screens.remember_place()
        self.setWindowState(Qt.WindowState.WindowFullScreen if presenting else self._state_before)
        if not presenting:
            self.screens.go_back()
        self.apply_theme()

    def apply_theme(self) -> None:
        looks = self.session.looks
        zoom = _PRESENTATION_ZOOM if self._presenting else looks.zoom
        theme = Theme(palette_for(looks.theme), unit_for(self.width(), self.height(), zoom))
        if theme != self.appearance.theme or not self.styleSheet():
            QApplication.setPalette(qt_palette(theme.colours))
            self.setStyleSheet(style_sheet(theme))
            self.drawer.setFixedWidth(19 * theme.unit)
            self.appearance.theme = theme
            self.appearance.changed.emit()
            self.page_tabs.adjustSize()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._resized.start()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                self.session.open_dropped(Path(url.toLocalFile()))

    def _note_sizes(self) -> None:
        if not self._presenting:
            states = {name: splitter.saveState() for name, splitter in self.stage.splitters.items()}
            states["window"] = self.saveGeometry()
            self.session.preferences.layout = {name: bytes(state.data()) for name, state in states.items()}

    def sync(self) -> None:
        """Stores the preferences now, so that a crash or a kill loses none."""
        if self._syncing.isActive():
            self._note_sizes()
            self.session.sync()

    def _give_up_work(self) -> None:
        self._gives_up_work = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        self.session.layout.set(presenting=False)
        if not self._gives_up_work and (work := self.session.unsaved_work()):
            event.ignore()
            if not any(dialog.isVisible() for dialog in self.findChildren(UnsavedDialog)):
                dialog = UnsavedDialog(self, work, self.dialogs.save_elsewhere)
                dialog.accepted.connect(self._give_up_work)
                dialog.open()
            return
        self._syncing.stop()
        self._note_sizes()
        self.session.close()
        self.screens.close()
        super().closeEvent(event)
