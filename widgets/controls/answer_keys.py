"""While a lesson plays, the letters of a question's choices answer it, and do nothing else."""

from PySide6.QtGui import QKeySequence

from draftscope.app.lessons.lesson import CHOICE_LETTERS
from draftscope.widgets.controls.actions import ActionSet

ANSWERS = {f"answer-{letter.lower()}": letter for letter in CHOICE_LETTERS}


def reserve_answer_keys(actions: ActionSet, reserved: bool) -> None:
    letters = set(ANSWERS.values())
    for action in actions.declared.values():
        if action.id in ANSWERS:
            actions[action.id].setShortcuts([QKeySequence(ANSWERS[action.id])] if reserved else [])
        elif letters & set(action.keys):
            keys = [key for key in action.keys if not (reserved and key in letters)]
            actions[action.id].setShortcuts([QKeySequence(key) for key in keys])
