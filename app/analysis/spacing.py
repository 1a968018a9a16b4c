"""The space that people mean when they type the next word. A token carries it, and a person leaves it out."""

import unicodedata

_NO_SPACE_AFTER = "([{<“/-_"


def _is_spaced_script(letter: str) -> bool:
    return letter.isalnum() and unicodedata.east_asian_width(letter) not in "WF"


def with_intended_space(typed: str, before: str, after: str = "") -> str:
    """What was typed, with the space before it that was meant.

    `before` is the text so far, and `after` how it is known to go on, if it is.
    """
    if not typed or typed[0].isspace() or not before:
        return typed
    following = after.lstrip()
    if following and (following.startswith(typed) or typed.startswith(following)):
        return after[: len(after) - len(following)] + typed  # the very text, however that is set off
    starts_word = _is_spaced_script(typed[0]) and not before[-1].isspace() and before[-1] not in _NO_SPACE_AFTER
    return f" {typed}" if starts_word else typed
