"""What is to be said of a run: its header's notes, and what only its rounds can tell."""

from draftscope.app.analysis.fidelity import Fidelity, fidelity_of, mechanism_of, rule_name
from draftscope.app.drafters.registry import kind_named
from draftscope.app.rules.rule import Mechanism
from draftscope.app.trace.trace import Trace

TRUSTED_Q = (
    "Your drafter gave its own probabilities. "
    "The output is the target's only provided that its guesses were drawn from that q."
)

_USING_Q = (Mechanism.RATIO, Mechanism.BLOCK, Mechanism.UNKNOWN)


def trusts_users_q(trace: Trace) -> bool:
    """Whether the rule went by a q that nothing can check, since a user's drafter gave it."""
    header = trace.header
    if not kind_named(header.settings.drafter).runs_user_code or mechanism_of(header) not in _USING_Q:
        return False
    own = trace.rounds[trace.inherited_rounds :]
    return any(guess.drawn for round_ in own for guess in round_.guesses)


def is_lossless(trace: Trace) -> bool | None:
    """For JSON and tables; None if it isn't known. A server doesn't tell its rule."""
    fidelity = fidelity_of(trace.header)
    if rule_name(trace.header) is None or fidelity is Fidelity.UNKNOWN:
        return None
    if fidelity is Fidelity.CHANGED:
        return False
    return None if trusts_users_q(trace) else True


def notes_of(trace: Trace) -> list[str]:
    return [*trace.header.notes, TRUSTED_Q] if trusts_users_q(trace) else [*trace.header.notes]
