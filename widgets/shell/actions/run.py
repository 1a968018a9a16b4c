"""The Run menu."""

from draftscope.app.session.session import Session
from draftscope.widgets.controls.actions import Action, Entry
from draftscope.widgets.panels.replay import ReplayDialog
from draftscope.widgets.shell.dialogs import Dialogs


def run_menu(session: Session, dialogs: Dialogs) -> list[Entry]:
    runner = session.runner
    jobs = session.jobs
    setup = session.setup
    playback = session.playback
    layout = session.layout

    def can_run() -> bool:
        return not jobs.busy and (not session.runs_the_lab or session.lab.can_run)

    def can_stop() -> bool:
        return jobs.busy or session.exercise.jobs.busy or session.lab.forecasting.jobs.busy

    def can_chat() -> bool:
        header = playback.trace.header
        is_watched = session.on_stage() and not session.exercise.on_page
        return not jobs.busy and is_watched and not (header.settings.raw or header.withheld)

    def can_reply() -> bool:
        return can_chat() and bool(setup.chosen.prompt.strip())

    def can_replay() -> bool:
        return session.on_stage() and not session.exercise.on_page and session.replaying.can_start

    def ask_for_drafter() -> None:
        playback.set_playing(False)
        ReplayDialog(dialogs.window, session).open()

    def can_edit_guess() -> bool:
        selection = playback.scene.selection
        return session.on_stage() and selection is not None and selection.kind == "guess" and runner.can_branch()

    return [
        Action(
            "run", "Run", session.run, ("Ctrl+Return", "Ctrl+R"), can_run, help="Starts a new chat with this prompt"
        ),
        Action("stop", "Stop", session.stop, ("Ctrl+.",), can_stop),
        Action(
            "race",
            "Race plain decoding",
            lambda: setup.set_race(not setup.race),
            checked=lambda: setup.race,
            help="One plain pass follows each round. The speed-up is timed against those, and the outputs are compared",
        ),
        Action("skip", "Skip the rest of plain decoding", runner.skip_plain_run, (), lambda: runner.catching_up),
        Action(
            "prompt",
            "Type a prompt",
            session.try_a_prompt,
            ("/",),
            lambda: layout.shows_controls or layout.now.presenting,
            help="While presenting, it runs a prompt from the class, and Esc returns to the step",
        ),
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
            "Leave out the rest of the chat",
            lambda: setup.start_chat(setup.chosen.prompt),
            (),
            lambda: setup.has_chat,
        ),
        None,
        Action("what-if", "What if…", dialogs.what_if, ("W",), lambda: session.on_stage() and runner.can_branch()),
        Action(
            "replay",
            "Replay through a drafter…",
            ask_for_drafter,
            ("D",),
            can_replay,
            help="Forces this text through a drafter on this machine, and shows its guesses",
        ),
        Action(
            "rank-drafters",
            "Rank drafters on this text",
            lambda: session.replaying.rank(),
            ("Shift+D",),
            can_replay,
            help="Replays it through every drafter on this machine that fits. Nothing is downloaded",
        ),
        Action("edit-guess", "Edit the selected guess", layout.guess_edit_wanted.emit, ("F2",), can_edit_guess),
        Action(
            "race-plain",
            "Race against plain",
            lambda: session.comparison.race_against_plain(playback.trace),
            ("R",),
            lambda: not session.exercise.on_page and (playback.trace.baseline or runner.can_branch()),
        ),
        None,
        Action("connect", "Connect to a server…", dialogs.connect_server),
        Action("disconnect", "Disconnect from the server", session.connection.close, (), lambda: setup.chosen.server),
        Action("watch-chats", "Watch a client's chats…", dialogs.watch_chats, (), lambda: not session.relay.jobs.busy),
        Action("stop-watching", "Stop watching", session.relay.jobs.stop, (), lambda: session.relay.jobs.busy),
        Action("compare-labels", "Compare labels…", dialogs.compare_labels),
    ]
