"""A comparison of two labels as a verdict, a table, its notes and JSON."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from draftscope.app.analysis.label_comparison import ALL_TEXT, FEWEST, LabelComparison, Reason, Row, Side, Users
from draftscope.app.analysis.labels import counted, listed, number, short_name
from draftscope.app.analysis.text_kinds import TOOL_CALL

_MOST_NAMED = 3  # in a verdict, of the rows that tell nothing
_REASONS: dict[Reason, str] = {
    "no guesses": "its replies showed no guesses",
    "earlier": "it came earlier",
    "shared": "other labels are compared with it too",
}
_NOUNS = {"copied": "copied text", TOOL_CALL: "tool calling", ALL_TEXT: "all text"}


def _noun(row: Row) -> str:
    return _NOUNS.get(row.kind, row.kind)


def _users(users: Users) -> str:
    return str(users.most) if users.fewest == users.most else f"{users.fewest} to {users.most}"


def _times(row: Row) -> str:
    """One decimal, unless that would hide the difference or most of the figure."""
    assert row.speed_up is not None
    return number(row.speed_up, 2 if round(row.speed_up, 1) == 1 or row.speed_up < 0.3 else 1)


def _tells(row: Row) -> bool:
    return row.outcome in ("faster", "slower")


def _findings(rows: Sequence[Row], against: str) -> str:
    first, *others = rows
    opening = f"{_noun(first)} is {_times(first)} times as fast{against}"
    rest = listed([f"{_noun(row)} {_times(row)}" for row in others])
    return f"{opening}, and {rest}" if len(others) == 1 else ", ".join(filter(None, (opening, rest)))


def _why_untold(rows: Sequence[Row]) -> str:
    if any(row.interval for row in rows):
        return "the replies vary more than the labels differ"
    if rows and not any(row.speed_up for row in rows):
        return "they have no kind of text and number of users in common"
    return "there are too few replies"


def title(comparison: LabelComparison) -> str:
    other = comparison.other
    return f"“{other.label}” against “{comparison.baseline.label}”, on {short_name(other.model)}"


def verdict(comparison: LabelComparison) -> str:
    """Such as: With “draft model”, code is 1.4 times as fast as with “off”, and prose 0.9."""
    baseline = f"“{comparison.baseline.label}”"
    other = f"“{comparison.other.label}”"
    if comparison.baseline.model != comparison.other.model:
        other += " on another model"
    if not any(map(_tells, comparison.rows)):
        return f"Can't tell whether {other} is faster than {baseline}: {_why_untold(comparison.rows)}."
    names_users = any(row.users.most > 1 for row in comparison.rows)
    sentences: list[str] = []
    untold = []
    for users, group in groupby(comparison.rows, key=lambda row: row.users):
        rows = list(group)
        told = [row for row in rows if _tells(row)]
        who = f"{_users(users)} {'user' if users.most == 1 else 'users'}"
        if not told:
            untold.append(who)
            continue
        if sentences:
            sentences.append(f"With {who}, {_findings(told, '')}.")
        else:
            opening = f"With {other} and {who}" if names_users else f"With {other}"
            sentences.append(f"{opening}, {_findings(told, f' as with {baseline}')}.")
        nouns = (_noun(row) for row in rows if not _tells(row) and row.kind != ALL_TEXT)
        untold += [f"{noun} with {who}" if names_users else noun for noun in nouns]
    if untold:
        sentences.append(f"Can't tell for {listed(untold, 'or') if len(untold) <= _MOST_NAMED else 'the rest'}.")
    return " ".join(sentences)


def _cells(comparison: LabelComparison, row: Row) -> list[str]:
    unit = "tokens/s" if comparison.unit == "tokens" else "chars/s"

    def speed(side: Side) -> str:
        return "–" if side.speed is None else f"{number(side.speed)} {unit}"

    interval = f"{row.interval[0]:.2f} to {row.interval[1]:.2f}" if row.interval else "–"
    replies = f"{row.before.replies:,} and {row.after.replies:,}" + (", paired" if row.paired else "")
    figures = [speed(row.before), speed(row.after), number(row.speed_up, 2, "×"), interval]
    return [_noun(row), _users(row.users), *figures, replies, row.outcome]


def table(comparison: LabelComparison) -> list[list[str]]:
    """The headings, and then each row's cells."""
    labels = [f"“{setup.label}”" for setup in (comparison.baseline, comparison.other)]
    headings = ["Text", "Users", *labels, "Speed-up", "95% interval", "Replies", "Verdict"]
    return [headings, *(_cells(comparison, row) for row in comparison.rows)]


def _left_out(comparison: LabelComparison) -> str:
    reasons = zip(comparison.left_out, ("unfinished", "without usable times", "of other models"), strict=True)
    parts = [f"{counted(count, 'reply', 'replies')} {reason}" for count, reason in reasons if count]
    return f"Left out: {listed(parts)}." if parts else ""


def _models(comparison: LabelComparison) -> str:
    baseline = comparison.baseline
    other = comparison.other
    if baseline.model == other.model:
        return f"Both ran {short_name(other.model)}."
    names = [short_name(setup.model) for setup in (baseline, other)]
    return f"The models differ, {listed(names)}, and that may be the whole difference."


def notes(comparison: LabelComparison) -> list[str]:
    measured = [row for row in comparison.rows if row.interval]
    sentences = [
        f"“{comparison.baseline.label}” is the baseline, since {_REASONS[comparison.reason]}.",
        _models(comparison),
    ]
    if comparison.unit == "characters":
        sentences.append("The server counted no tokens, so the speeds are in characters a second.")
    if any(row.paired for row in measured):
        sentences.append("A paired row has only the prompts that ran under both labels.")
    if any(row.prompts < FEWEST for row in measured):
        sentences.append("A row that repeats one or two prompts holds only for those.")
    if measured:
        sentences.append("The intervals don't cover a change in the machine's load between the labels.")
    if len(measured) < len(comparison.rows):
        sentences.append(f"An interval needs {FEWEST} replies under each label.")
    return list(filter(None, [*sentences, _left_out(comparison)]))


def _row_json(row: Row) -> dict[str, Any]:
    return {
        "kind": row.kind,
        "users": list(row.users),
        "baseline_replies": row.before.replies,
        "replies": row.after.replies,
        "baseline_speed": row.before.speed,
        "speed": row.after.speed,
        "speed_up": row.speed_up,
        "interval": row.interval and list(row.interval),
        "paired": row.paired,
        "outcome": row.outcome,
    }


def as_json(comparison: LabelComparison) -> dict[str, Any]:
    return {
        "baseline": comparison.baseline.label,
        "label": comparison.other.label,
        "baseline_model": comparison.baseline.model,
        "model": comparison.other.model,
        "unit": comparison.unit,
        "rows": list(map(_row_json, comparison.rows)),
        "left_out": comparison.left_out._asdict(),
        "verdict": verdict(comparison),
        "notes": notes(comparison),
    }
