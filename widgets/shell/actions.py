"""Everything that the window can do: each action with its label, its keys and the condition that enables it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from app.storage.log import log_path

from app.lessons.lesson import load_lesson, own_lesson_titles, tour_paths
from app.library.recordings import TITLES
from app.session.lab import CALCULATOR
from app.session.layout import CHARTS, INSPECTOR, NUMBERS, TEXT, Page
from app.session.playback import REAL_TIME
from app.session.session import Session
from app.trace.cursor import Frame
from widgets.controls.actions import Action, Entry, Submenu
from widgets.shell.dialogs import Dialogs
from widgets.views.registry import VIEWS

# Each move's label, key, icon and the step that it goes to.
MOVES: dict[str, tuple[str, str, str, Callable[[Frame], int]]] = {
    "start": ("Start", "Home", "skip-previous", lambda frame: 0),
    "previous-round": ("Previous round", "Shift+Left", "chevron-double-left", Frame.previous_round),
    "back": ("Back a phase", "Left", "chevron-left", lambda frame: frame.step - 1),
    "forward": ("Forward a phase", "Right", "chevron-right", lambda frame: frame.step + 1),
    "next-round": ("Next round", "Shift+Right", "chevron-double-right", Frame.next_round),
    "end": ("End", "End", "skip-next", lambda frame: frame.trace.steps - 1),
    "previous-rejection": ("Previous rejection", "P", "", Frame.previous_rejection),
    "next-rejection": ("Next rejection", "N", "", Frame.next_rejection),
}
PAGES: dict[Page, tuple[str, tuple[str, ...]]] = {
    "watch": ("Watch", ("Ctrl+1",)),
    "compare": ("Compare", ("Ctrl+2", "C")),
    "lab": ("Lab", ("Ctrl+3", "Ctrl+L")),
    "runs": ("Runs", ("Ctrl+4",)),
}
_COLOURINGS = {
    "fate": "Fate",
    "probability": "The target's probability",
    "entropy": "The target's entropy",
    "round": "Round",
}
_THEMES = {"system": "Follow the system", "light": "Light", "dark": "Dark"}
_DIRECTIONS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


def _file(session: Session, dialogs: Dialogs) -> list[Entry]:
    runs, playback, library = session.runs, session.playback, session.library

    def recent() -> list[Action]:
        return [Action(name, name, partial(runs.open_file, Path(name))) for name in session.preferences.recent]

    def open_runs() -> list[Action]:
        return [
            Action(
                "", runs.title(run), partial(runs.show, run), checked=partial(lambda run: run is playback.trace, run)
            )
            for run in runs.open
        ]

    def selected(count: int) -> Callable[[], bool]:
        return lambda: session.layout.now.page == "runs" and 0 < len(library.selected) <= count

    any_selected = selected(10**9)
    return [
        Action("open", "Open…", dialogs.open_run, ("Ctrl+O",)),
        Submenu("Open recent", recent),
        Submenu(
            "Recordings",
            lambda: [Action(name, title, partial(runs.open_recording, name)) for name, title in TITLES.items()],
        ),
        Submenu("Open runs", open_runs),
        Action("open-conversation", "Open a conversation…", dialogs.open_conversation),
        Action("save", "Save…", dialogs.save_run, ("Ctrl+S",), session.on_stage),
        Action("export", "Export…", dialogs.export, ("Ctrl+E",), lambda: session.runner.awaited is None),
        Submenu(
            "Library",
            [
                Action("library-open", "Open", lambda: library.open(library.selected[0]), (), selected(1)),
                Action(
                    "library-compare",
                    "Compare two",
                    library.compare,
                    (),
                    lambda: any_selected() and library.can_compare,
                ),
                Action("library-rename", "Rename", library.rename_wanted.emit, ("F2",), selected(1)),
                Action(
                    "library-pin",
                    "Pin",
                    library.toggle_pinned,
                    ("Ctrl+P",),
                    any_selected,
                    help="Pins or unpins. A pinned entry stays on top, and can't be deleted",
                ),
                Action(
                    "library-delete",
                    "Delete…",
                    library.ask_to_delete,
                    ("Del",),
                    lambda: any_selected() and library.deletable,
                ),
            ],
        ),
        None,
        Action(
            "copy",
            "Copy the selected tokens",
            lambda: dialogs.copy(session.selected_text),
            ("Ctrl+C",),
            lambda: session.marked_text or playback.scene.selection,
        ),
        Action(
            "copy-text",
            "Copy the whole text",
            lambda: dialogs.copy(playback.trace.text),
            ("Ctrl+Shift+C",),
            session.on_stage,
        ),
        None,
        Action(
            "close-run",
            "Close this run",
            lambda: runs.close(playback.trace),
            ("Ctrl+W",),
            lambda: runs.can_close(playback.trace),
        ),
        Action("quit", "Quit", dialogs.window.close, ("Ctrl+Q",)),
    ]


def _run(session: Session, dialogs: Dialogs) -> list[Entry]:
    runner, jobs, setup, playback, layout = (
        session.runner,
        session.jobs,
        session.setup,
        session.playback,
        session.layout,
    )

    def can_run() -> bool:
        return not jobs.busy and not (layout.now.page == "lab" and session.lab.topic == CALCULATOR)

    def can_chat() -> bool:
        return not jobs.busy and session.on_stage() and not playback.trace.header.settings.raw

    def can_reply() -> bool:
        return can_chat() and setup.chosen.prompt.strip() not in ("", playback.trace.header.settings.prompt.strip())

    def can_edit_guess() -> bool:
        selection = playback.scene.selection
        return session.on_stage() and selection is not None and selection.kind == "guess" and runner.can_branch()

    return [
        Action(
            "run", "Run", session.run, ("Ctrl+Return", "Ctrl+R"), can_run, help="Starts a new chat with this prompt"
        ),
        Action("stop", "Stop", jobs.stop, ("Ctrl+.",), lambda: jobs.busy),
        Action(
            "race",
            "Race plain decoding",
            lambda: setup.set_race(not setup.race),
            checked=lambda: setup.race,
            help="One plain pass follows each round. The speed-up is timed against those, and the outputs are compared",
        ),
        Action("skip", "Skip the rest of plain decoding", runner.skip_plain_run, (), lambda: runner.catching_up),
        Action("prompt", "Type a prompt", setup.prompt_wanted.emit, ("/",), lambda: session.layout.shows_controls),
        None,
        Action(
            "reply",
            "Reply",
            runner.reply,
            ("Ctrl+Shift+Return",),
            can_reply,
            help="Sends this prompt as the next turn of the chat on show",
        ),
        Action("edit-message", "Edit this message", runner.edit_message, ("E",), can_chat, icon="pencil-outline"),
        Action("regenerate", "Regenerate this answer", runner.regenerate, ("G",), can_chat, icon="refresh"),
        Action(
            "new-chat",
            "Leave out the earlier messages",
            lambda: setup.set(history=()),
            (),
            lambda: setup.chosen.history,
        ),
        None,
        Action("what-if", "What if…", dialogs.what_if, ("W",), lambda: session.on_stage() and runner.can_branch()),
        Action("edit-guess", "Edit the selected guess", layout.guess_edit_wanted.emit, ("F2",), can_edit_guess),
        Action(
            "race-plain",
            "Replay against plain",
            lambda: session.comparison.race_against_plain(playback.trace),
            ("R",),
            lambda: playback.trace.baseline or runner.can_branch(),
        ),
        None,
        Action("connect", "Connect to a server…", dialogs.connect_server),
        Action(
            "disconnect", "Disconnect from the server", lambda: setup.set(server=""), (), lambda: setup.chosen.server
        ),
        Action("watch-chats", "Watch a client's chats…", dialogs.watch_chats, (), lambda: not session.relay.jobs.busy),
        Action("stop-watching", "Stop watching", session.relay.jobs.stop, (), lambda: session.relay.jobs.busy),
    ]


def _go(session: Session) -> list[Entry]:
    playback, layout = session.playback, session.layout

    def leads_elsewhere(move: Callable[[Frame], int]) -> bool:
        return session.on_stage() and playback.frame.to_step(move(playback.frame)) != playback.cursor

    return [
        Action(
            "play",
            "Play or pause",
            session.toggle_playing,
            ("Space",),
            lambda: session.on_stage() or layout.now.page == "compare",
            icon=lambda: "pause" if playback.playing else "play",
        ),
        *(
            Action(name, text, partial(playback.move, move), (key,), partial(leads_elsewhere, move), icon=icon)
            for name, (text, key, icon, move) in MOVES.items()
        ),
        Action(
            "catch-up",
            "Catch up with the live run",
            session.catch_up,
            ("L",),
            lambda: session.runner.live,
            icon="broadcast",
        ),
        None,
        Action(
            "next-token", "Select the next token", partial(playback.select_neighbour, 1), ("Down",), session.on_stage
        ),
        Action(
            "previous-token",
            "Select the previous token",
            partial(playback.select_neighbour, -1),
            ("Up",),
            session.on_stage,
        ),
        Action(
            "scroll-up", "Scroll the text up", partial(layout.text_scrolled.emit, 3), ("Shift+Up",), session.on_stage
        ),
        Action(
            "scroll-down",
            "Scroll the text down",
            partial(layout.text_scrolled.emit, -3),
            ("Shift+Down",),
            session.on_stage,
        ),
        Action(
            "faster", "Faster", lambda: playback.set_pace(playback.pace + 1), ("]",), lambda: playback.pace < REAL_TIME
        ),
        Action("slower", "Slower", lambda: playback.set_pace(playback.pace - 1), ("[",), lambda: playback.pace > 0),
        None,
        *(
            Action(
                f"page-{page}",
                text,
                partial(session.show_page, page),
                keys,
                checked=partial(lambda page: layout.now.page == page, page),
            )
            for page, (text, keys) in PAGES.items()
        ),
    ]


def _views(session: Session) -> list[Entry]:
    layout = session.layout

    def showing(name: str, *keys: str) -> Action:
        view = VIEWS[name]
        return Action(
            f"view-{name}",
            view.title,
            partial(layout.show_view, name),
            keys,
            checked=lambda: name in (layout.now.picture, layout.now.side),
            help=view.help,
        )

    def zoomable() -> bool:
        return session.on_stage() and any(VIEWS[name].zoomable for name in layout.shown)

    pictures = [showing(name, *[str(number)] * (number < 10)) for number, name in enumerate(layout.named("picture"), 1)]
    return [
        Submenu(
            "Picture",
            [
                *pictures,
                None,
                Action("next-picture", "Next picture", partial(layout.turn_picture, 1), ("V",)),
                Action("previous-picture", "Previous picture", partial(layout.turn_picture, -1), ("Shift+V",)),
            ],
        ),
        Submenu(
            "Beside it",
            [
                *(showing(name) for name in layout.named("side") if name != NUMBERS),
                Action(
                    "side",
                    "Inspector or charts",
                    lambda: layout.show_view(CHARTS if layout.now.side == INSPECTOR else INSPECTOR),
                    ("I",),
                ),
            ],
        ),
        Submenu(
            "Zoom the picture",
            [
                Action("zoom-in", "In", partial(layout.picture_zoomed.emit, 1.4), ("+", "="), zoomable),
                Action("zoom-out", "Out", partial(layout.picture_zoomed.emit, 1 / 1.4), ("-",), zoomable),
                *(
                    Action(
                        f"pan-{name}",
                        f"Pan {name.lower()}",
                        partial(layout.picture_panned.emit, *offset),
                        (f"Alt+{name}",),
                        zoomable,
                    )
                    for name, offset in _DIRECTIONS.items()
                ),
            ],
        ),
    ]


def _panes(session: Session) -> list[Entry]:
    layout = session.layout

    def maximizing(place: str, label: str, key: str, view: Callable[[], str]) -> Action:
        def icon() -> str:
            return "arrow-collapse" if layout.now.maximized else "arrow-expand"

        return Action(
            f"maximize-{place}", label, lambda: layout.toggle_maximized(view()), (key,), session.on_stage, icon=icon
        )

    resizes = {
        "Up": ("Less text", "main", -1),
        "Down": ("More text", "main", 1),
        "Left": ("Wider charts", "across", -1),
        "Right": ("Narrower charts", "across", 1),
    }
    return [
        maximizing("picture", "Maximize the picture", "F", lambda: layout.picture),
        maximizing("text", "Maximize the text", "Shift+F", lambda: TEXT),
        maximizing("side", "Maximize the charts or the inspector", "Ctrl+F", lambda: layout.now.side),
        maximizing("numbers", "Maximize the numbers", "Ctrl+Shift+F", lambda: NUMBERS),
        *(
            Action(
                f"resize-{key}",
                label,
                partial(layout.pane_resized.emit, name, steps),
                (f"Ctrl+Alt+{key}",),
                session.on_stage,
            )
            for key, (label, name, steps) in resizes.items()
        ),
    ]


def _view(session: Session) -> list[Entry]:
    playback, layout, looks = session.playback, session.layout, session.looks

    def option(action_id: str, label: str, key: str, name: str) -> Action:
        def is_on() -> bool:
            return bool(getattr(playback.scene, name))

        return Action(
            action_id, label, lambda: playback.set_options(**{name: not is_on()}), (key,), session.on_stage, is_on
        )

    def colouring(name: str) -> Action:
        def can_show() -> bool:
            return name in ("fate", "round") or "probabilities" not in playback.trace.header.lacks

        return Action(
            f"colour-{name}",
            _COLOURINGS[name],
            partial(playback.set_options, colouring=name),
            (),
            can_show,
            lambda: playback.scene.colouring == name,
        )

    def theme(name: str) -> Action:
        return Action(
            f"theme-{name}", _THEMES[name], partial(looks.set_theme, name), checked=lambda: looks.theme == name
        )

    return [
        *_views(session),
        Submenu("Panes", _panes(session)),
        Action(
            "drawer",
            "Settings",
            lambda: layout.set(drawer_open=not layout.now.drawer_open),
            ("S", "Ctrl+,"),
            lambda: layout.shows_controls,
            lambda: layout.now.drawer_open,
            "tune-variant",
        ),
        None,
        Submenu("Colour the text by", [*map(colouring, _COLOURINGS)]),
        option("mask", "Attention mask", "M", "show_mask"),
        option("template", "Chat template", "T", "show_template"),
        None,
        Action("reduce-motion", "Reduce motion", session.toggle_motion, checked=lambda: not playback.animated),
        Submenu("Theme", [*map(theme, _THEMES)]),
        Action("larger", "Larger", partial(looks.change_zoom, 0.1), ("Ctrl++", "Ctrl+="), lambda: looks.can_zoom(0.1)),
        Action("smaller", "Smaller", partial(looks.change_zoom, -0.1), ("Ctrl+-",), lambda: looks.can_zoom(-0.1)),
    ]


def _lessons(session: Session, dialogs: Dialogs) -> list[Entry]:
    player, layout = session.lesson, session.layout

    def bundled() -> list[Action]:
        return [
            Action("", load_lesson(path).title, partial(player.start_tour, index))
            for index, path in enumerate(tour_paths())
        ]

    def presented(name: str) -> Action:
        return Action(
            f"present-{name}",
            VIEWS[name].title,
            partial(layout.toggle_presented, name),
            checked=lambda: name in layout.now.presented,
        )

    return [
        Action("tour", "Take the tour", player.start_tour, ("F1",)),
        Submenu("Go to a lesson", bundled),
        Submenu(
            "My lessons",
            lambda: [Action("", title, partial(player.open, [path])) for path, title in own_lesson_titles().items()],
        ),
        Action("open-lesson", "Open a lesson…", dialogs.open_lesson),
        None,
        Action(
            "present",
            "Present",
            lambda: layout.set(presenting=not layout.now.presenting),
            ("F5",),
            checked=lambda: layout.now.presenting,
        ),
        Submenu("Present beside the picture", [*map(presented, (TEXT, *layout.named("side")))]),
        Action(
            "next-step", "Next step", partial(session.turn, 1), ("PgDown",), lambda: player.active or session.on_stage()
        ),
        Action(
            "previous-step",
            "Previous step",
            partial(session.turn, -1),
            ("PgUp",),
            lambda: player.active or session.on_stage(),
        ),
        Action("leave", "Leave", session.escape, ("Esc",)),
    ]


def _help(session: Session, dialogs: Dialogs) -> list[Entry]:
    return [
        Action("help-tour", "Why is it faster? The tour", session.lesson.start_tour),
        Action(
            "accept",
            "Accept the offer in the message",
            session.notices.accept,
            ("Ctrl+Y",),
            lambda: session.notices.current and session.notices.current.offer,
        ),
        Action("log", "Open the log", dialogs.show_log, (), log_path().exists),
        Action("about", "About Draftscope", dialogs.about),
    ]


def action_table(session: Session, dialogs: Dialogs) -> dict[str, list[Entry]]:
    return {
        "&File": _file(session, dialogs),
        "&Run": _run(session, dialogs),
        "&Go": _go(session),
        "&View": _view(session),
        "&Lessons": _lessons(session, dialogs),
        "&Help": _help(session, dialogs),
    }
