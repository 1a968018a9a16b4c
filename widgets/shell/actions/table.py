"""The one table that menus, keys and buttons are made from."""

from draftscope.app.session.session import Session
from draftscope.widgets.controls.actions import Entry
from draftscope.widgets.shell.actions.file import file_menu
from draftscope.widgets.shell.actions.go import go_menu
from draftscope.widgets.shell.actions.lessons import help_menu, lessons_menu
from draftscope.widgets.shell.actions.run import run_menu
from draftscope.widgets.shell.actions.view import view_menu
from draftscope.widgets.shell.dialogs import Dialogs


def action_table(session: Session, dialogs: Dialogs) -> dict[str, list[Entry]]:
    return {
        "&File": file_menu(session, dialogs),
        "&Run": run_menu(session, dialogs),
        "&Go": go_menu(session),
        "&View": view_menu(session),
        "&Lessons": lessons_menu(session, dialogs),
        "&Help": help_menu(session, dialogs),
    }
