"""Which rule judged a run, and whether its output is known to be the target's."""

from enum import Enum, auto

from draftscope.app.analysis.labels import one_line
from draftscope.app.rules.registry import RULES
from draftscope.app.rules.rule import Mechanism, Rule
from draftscope.app.settings.schema import DEFAULT_RULE, OWN_RULE
from draftscope.app.trace.events import Header

CHANGES_OUTPUT = "changes the output"

_LONGEST_NAME = 32


class Fidelity(Enum):
    SAME = auto()  # the target's text if it is greedy, and else its distribution
    CHANGED = auto()
    UNKNOWN = auto()  # a user's code that no exact check has passed


def rule_of(header: Header) -> Rule | None:
    """None if a later version wrote the trace with a rule of its own."""
    return RULES.get(header.settings.rule)


def rule_name(header: Header) -> str | None:
    """For JSON and tables. A server doesn't tell its rule, and a replay's text was given."""
    return None if header.settings.server or header.replayed else header.settings.rule


def _judges(header: Header) -> bool:
    """Whether there can be guesses to judge. A branch of a plain run has a typed one."""
    return header.settings.speculates or header.parent is not None


def is_users(header: Header) -> bool:
    """Whether a user's code judged the run: a rule file, or a loop that was recorded."""
    return header.own_rule is not None or (header.settings.rule == OWN_RULE and _judges(header))


def mechanism_of(header: Header) -> Mechanism | None:
    """What decides a guess. None in a greedy run of a bundled rule, where the target's favourite does."""
    if is_users(header):
        return Mechanism.UNKNOWN
    rule = RULES[DEFAULT_RULE] if header.settings.rule == OWN_RULE else rule_of(header)
    if rule is None:
        return Mechanism.UNKNOWN
    return None if header.settings.greedy else rule.mechanism


def fidelity_of(header: Header) -> Fidelity:
    if header.own_rule:
        return {"exact": Fidelity.SAME, "failed": Fidelity.CHANGED}.get(header.own_rule.checked, Fidelity.UNKNOWN)
    if mechanism_of(header) is None or not _judges(header):
        return Fidelity.SAME
    rule = rule_of(header)
    if rule is None or rule.lossless is None:
        return Fidelity.UNKNOWN
    return Fidelity.SAME if rule.lossless else Fidelity.CHANGED


def judge_name(header: Header) -> str:
    """The rule as a sentence's subject, which can stand at its start too."""
    name = one_line(header.own_rule.name) if header.own_rule else ""
    if not name:
        return "Your rule" if is_users(header) else f"The {one_line(header.settings.rule)[:_LONGEST_NAME]} rule"
    name = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
    return name[0].upper() + name[1:] if " " in name else name


def warning_of(header: Header) -> str:
    """The mark of a run whose rule changes the output. Other runs have none."""
    return f"{judge_name(header)} {CHANGES_OUTPUT}" if fidelity_of(header) is Fidelity.CHANGED else ""


def check_in_words(header: Header) -> str:
    """What is known of the output of a rule that the pictures can't see into."""
    name = judge_name(header)
    checked = header.own_rule.checked if header.own_rule else "unchecked"
    return {
        "exact": f"{name} passed the exact check, so the output has the target's distribution.",
        "sampled": f"{name} showed no bias in samples, but couldn't be checked exactly, so it may change the output.",
        "failed": f"{name} failed the check on toy models: it {CHANGES_OUTPUT}.",
        "unchecked": f"{name} hasn't been checked, so it may change the output.",
    }[checked]


def fidelity_notes(header: Header) -> tuple[str, ...]:
    """For the notes of a run whose output isn't known to be the target's."""
    if fidelity_of(header) is Fidelity.SAME:
        return ()
    if header.own_rule:
        return (f"{check_in_words(header)} {header.own_rule.finding}".strip(),)
    return (f"{warning_of(header)}, so this text isn't the target's own.",)


def untold_by(header: Header) -> str:
    """Why a trace lacks something, to follow "which"."""
    if header.replayed:
        return "a replay doesn't have"
    return "the server doesn't tell" if header.settings.server else "this run didn't record"
