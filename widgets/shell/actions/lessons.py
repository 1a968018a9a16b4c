"""The Lessons and Help menus."""

from functools import partial

from app.lessons.lesson import load_lesson, own_lesson_titles, tour_paths
from app.session.layout import TEXT
from app.session.session import Session
from app.storage.log import log_path
from widgets.controls.actions import Action, Entry, Submenu
from widgets.shell.answer_keys import ANSWERS
from widgets.shell.dialogs import Dialogs
from widgets.views.registry import VIEWS


def lessons_menu(session: Session, dialogs: Dialogs) -> list[Entry]:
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
        Submenu(
            "Answer",
            [
                Action(name, f"Choice {key}", partial(player.answer, index), (key,), partial(player.can_answer, index))
                for index, (name, key) in enumerate(ANSWERS.items())
            ],
        ),
        Action("leave", "Leave", session.escape, ("Esc",)),
    ]


def help_menu(session: Session, dialogs: Dialogs) -> list[Entry]:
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
