"""What a run says of the settings and messages that can't take effect."""

from draftscope.app.settings.schema import DECLARED, SAMPLING_FIELDS, Settings


def idle_setting_notes(settings: Settings) -> tuple[str, ...]:
    changed = (DECLARED[name] for name in SAMPLING_FIELDS if getattr(settings, name) != DECLARED[name].default)
    idle = [setting.label.lower() for setting in changed if not setting.applies(settings)]
    notes = []
    if idle:
        listed = " and ".join(filter(None, [", ".join(idle[:-1]), idle[-1]]))
        notes.append(f"The run is greedy, so {listed} had no effect. Set a temperature above 0 to sample.")
    if settings.raw and settings.thinking != DECLARED["thinking"].default:
        notes.append(f"Thinking wasn't switched {settings.thinking}, since the run has no chat template.")
    if settings.replaces_system:
        notes.append("The system message that was set replaced the conversation's own.")
    return tuple(notes)
