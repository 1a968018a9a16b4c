"""Many runs as one table, with a row for each."""

from collections.abc import Callable, Sequence
from typing import Any

from draftscope.app.analysis.labelled import label_of
from draftscope.app.analysis.labels import number, percent, short_name
from draftscope.app.analysis.text_kinds import main_kind
from draftscope.app.trace.events import UNFINISHED_STOPS
from draftscope.app.trace.trace import Trace

RunRow = dict[str, Any]

# With the names that one run's JSON gives them, where it has them.
COLUMNS = (
    *("path", "created", "label", "target", "drafter", "engine", "chat", "turn", "kind", "users", "stop", "tokens"),
    *("drafted", "accepted", "acceptance_rate", "hit_rate", "tokens_per_round", "rounds_inferred"),
    *("tokens_per_s", "prefill_s", "speed_up", "prompt"),
)
_PROMPT_CHARACTERS = 200
_SHOWN_CHARACTERS = 32
INFERRED_MARK = "~"


def about_run(trace: Trace) -> RunRow:
    """The columns that a run's summary lacks."""
    header = trace.header
    settings = header.settings
    return {
        "created": header.created,
        "label": label_of(trace) or None,
        "target": header.target.name,
        "drafter": None if settings.server else header.drafter.name,
        "engine": (header.target.kernel or None) if settings.server else None,
        "chat": header.chat and header.chat.id,
        "turn": header.chat and header.chat.turn,
        "kind": main_kind(trace),
        "users": trace.end and trace.end.users,
        "rounds_inferred": trace.rounds_inferred,
        "prompt": settings.prompt[:_PROMPT_CHARACTERS],
    }


def _clipped(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= _SHOWN_CHARACTERS else words[: _SHOWN_CHARACTERS - 1] + "…"


def _figure(name: str, in_words: Callable[[Any], str]) -> Callable[[RunRow], str]:
    return lambda row: "" if row[name] is None else in_words(row[name])


def _tokens_a_round(row: RunRow) -> str:
    mark = INFERRED_MARK if row["rounds_inferred"] else ""
    return "" if row["tokens_per_round"] is None else number(row["tokens_per_round"], 2, mark)


_TEXTS: dict[str, Callable[[RunRow], str]] = {
    "Label": lambda row: row["label"] or "",
    "Target": lambda row: _clipped(short_name(row["target"] or "")),
    "Drafter": lambda row: _clipped(short_name(row["drafter"] or "")),
    "Text": lambda row: row["kind"] or "",
}
_FIGURES: dict[str, Callable[[RunRow], str]] = {
    "Users": _figure("users", number),
    "Tokens": _figure("tokens", "{:,}".format),
    "Accepted": _figure("acceptance_rate", percent),
    "A round": _tokens_a_round,
    "Tokens/s": _figure("tokens_per_s", number),
    "Speed-up": _figure("speed_up", lambda value: number(value, 2, "×")),
}
_LAST: dict[str, Callable[[RunRow], str]] = {
    "Stop": lambda row: row["stop"] if row["stop"] in UNFINISHED_STOPS else "",
    "Prompt": lambda row: _clipped(row["prompt"] or ""),
}


def shown_columns(rows: Sequence[RunRow]) -> dict[str, list[str]]:
    """The cells that people read, by heading, without the columns that are empty."""
    columns = {heading: list(map(cell, rows)) for heading, cell in (_TEXTS | _FIGURES | _LAST).items()}
    return {heading: [cell or "–" for cell in cells] for heading, cells in columns.items() if any(cells)}


def is_figure(heading: str) -> bool:
    return heading in _FIGURES
