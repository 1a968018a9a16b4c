"""What a regenerated answer was made with that the run before it wasn't. Only what is known and has an effect."""

from collections.abc import Iterator

from draftscope.app.analysis.kernel_names import run_kernel
from draftscope.app.analysis.labels import one_line, short_name
from draftscope.app.analysis.rule_words import drafting_details
from draftscope.app.drafters.registry import kind_named
from draftscope.app.settings.schema import DECLARED, MAX_NEW_TOKENS, SAMPLING_FIELDS
from draftscope.app.trace.events import Header
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.trace import Trace

_SWITCH = {True: "on", False: "off"}
_Difference = tuple[str, str, str]  # what, as it is now, and as it was


def _place(header: Header) -> str:
    """A run's server, or its kernels, whose label has the quantization. Empty if that isn't known."""
    if header.settings.server:
        return one_line(header.machine)
    return f"{one_line(kernel)} kernels" if (kernel := run_kernel(header)) else ""


def _models(before: Header, now: Header) -> Iterator[_Difference]:
    names = [short_name(each.target.name) for each in (now, before)]
    yield "model", names[0], names[1]
    if _place(before) and _place(now):
        yield "on", _place(now), _place(before)


def _drafter(header: Header) -> str:
    settings = header.settings
    kind = kind_named(settings.drafter)
    name = short_name(header.drafter.name) if kind.weights == "model" else kind.noun
    return ", ".join([name, f"k = {settings.k}", *drafting_details(header)]) if settings.speculates else "none"


def _value(name: str, header: Header) -> str:
    setting = DECLARED[name]
    value = header.settings.value(setting)
    if setting.lowest_means == "off" and not value:
        return "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _is_known(name: str, header: Header) -> bool:
    """A client may leave a setting to its server. The trace then has our default, unless the server told its own."""
    if name in ("temperature", "seed"):
        return name not in header.lacks
    is_watched = bool(header.settings.server) and not {"temperature", "seed"}.isdisjoint(header.lacks)
    return not is_watched or getattr(header.settings, name) != DECLARED[name].default


def _sampling(before: Header, now: Header) -> Iterator[_Difference]:
    for name in SAMPLING_FIELDS:
        setting = DECLARED[name]
        if setting.applies(now.settings) and setting.applies(before.settings) and _is_known(name, before):
            yield setting.label.lower(), _value(name, now), _value(name, before)


def _length(before: Trace, now: Header) -> Iterator[_Difference]:
    """A limit matters if it ended the earlier answer, or would have."""
    limit = before.header.settings.max_new_tokens
    was_cut = before.end is not None and before.end.stop == "length"
    if was_cut or (run_figures(before).tokens or 0) > now.settings.max_new_tokens:
        is_unset = limit == MAX_NEW_TOKENS and before.header.settings.server
        yield (
            "at most",
            f"{now.settings.max_new_tokens:,} tokens",
            "left to the server" if is_unset else f"{limit:,} tokens",
        )


def _differences(before: Trace, now: Header) -> Iterator[_Difference]:
    was = before.header
    yield from _models(was, now)
    if not (was.settings.server or was.replayed or now.settings.server):
        yield "drafter", _drafter(now), _drafter(was)
    yield from _sampling(was, now)
    yield from _length(before, now)
    if was.thinking is not None and now.thinking is not None:
        yield "thinking", _SWITCH[now.thinking], _SWITCH[was.thinking]


def differences_in_words(before: Trace, now: Header) -> str:
    """Empty if nothing differs."""
    parts = [f"{what} {new} (was {old})" for what, new, old in _differences(before, now) if new != old]
    if now.settings.system != before.header.settings.system:
        parts.append("another system message")
    if now.settings.raw != before.header.settings.raw:
        parts.append("no chat template" if now.settings.raw else "with the chat template")
    return f"Unlike the answer before: {'; '.join(parts)}." if parts else ""
