"""What a run says of the settings and messages that can't take effect."""

from collections.abc import Sequence

from draftscope.app.settings.schema import DECLARED, SAMPLING_FIELDS, Settings


def joined_with_and(nouns: Sequence[str]) -> str:
    *leading, last = nouns
    return f"{', '.join(leading)} and {last}" if leading else last


def labels_of(names: Sequence[str]) -> str:
    """These settings, for a sentence."""
    return joined_with_and([DECLARED[name].label.lower() for name in names])


def idle_setting_notes(settings: Settings) -> tuple[str, ...]:
    changed = (name for name in SAMPLING_FIELDS if getattr(settings, name) != DECLARED[name].default)
    notes = []
    if idle := [name for name in changed if not DECLARED[name].applies(settings)]:
        notes.append(f"The run is greedy, so {labels_of(idle)} had no effect. Set a temperature above 0 to sample.")
    if settings.raw and settings.thinking != DECLARED["thinking"].default:
        notes.append(f"Thinking wasn't switched {settings.thinking}, since the run has no chat template.")
    if settings.replaces_system:
        notes.append("The system message that was set replaced the conversation's own.")
    return tuple(notes)


def unswitched_notes(settings: Settings, thinking: bool | None) -> tuple[str, ...]:
    """A note if thinking isn't as it was asked for."""
    if settings.thinking_switch in (None, thinking):
        return ()
    return (f"Thinking wasn't switched {settings.thinking}, since the chat template has no switch for it.",)
