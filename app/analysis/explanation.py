"""Why one token was kept or dropped: in everyday words, and with that position's exact figures."""

from collections.abc import Sequence
from typing import NamedTuple

from draftscope.app.analysis.contrast import quoted_apart
from draftscope.app.analysis.labels import chance, probability, quoted
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.events import UNKNOWN_TOKEN, Choice, Guess, Odds, Output, Verdict
from draftscope.app.trace.rounds import Fate, Round, TokenRef
from draftscope.app.trace.trace import Trace

_SHOWN = 5
_ROLES = {Fate.CORRECTION: " It replaces the rejected guess.", Fate.BONUS: " It came free with the check."}


class TokenOdds(NamedTuple):
    token: int
    p: float | None
    q: float | None
    residual: float | None = None  # its chance of being the correction


class Explanation(NamedTuple):
    """One token's fate, with the rule and the odds that decided it."""

    token: int
    fate: Fate
    rule: str  # in everyday words
    candidates: tuple[TokenOdds, ...] = ()
    residual: Odds | None = None
    exact: str = ""  # the same with the figures of the rule; empty where it has none
    correction: int | None = None  # what was drawn from the residual


def decisive_token(frame: Frame) -> TokenRef | None:
    """What the inspector follows while nothing is selected: the guess that the round turns on."""
    if frame.round is None:
        return TokenRef(-1, "output", 0) if frame.token_count else None
    whole = frame.round
    if frame.shown_guesses:
        slot = whole.rejected[-1] if whole.rejected else whole.path[-1] if whole.path else 0
        return TokenRef(frame.round_index, "guess", slot)
    return TokenRef(frame.round_index, "output", 0) if whole.verified else None


def _candidates(output: Output, kept: Sequence[int], choice: Choice | None = None) -> tuple[TokenOdds, ...]:
    """The likeliest tokens, and always those in `kept` and the choice."""
    if not output.p:
        return ()
    qs: list[float | None] = list(output.q) if output.q else [None] * len(output.tokens)
    rows = {token: TokenOdds(token, p, q) for token, p, q in zip(output.tokens, output.p, qs, strict=True)}
    if choice:
        kept = [*kept, choice.token]
        rows.setdefault(choice.token, TokenOdds(choice.token, choice.p, None))
    if choice and choice.residual:
        left = dict(zip(choice.residual.tokens, choice.residual.probabilities, strict=True))
        left = dict.fromkeys(kept, 0.0) | left  # a rejected guess has nothing left
        rows = {token: row._replace(residual=left.get(token)) for token, row in rows.items()}
    rows.pop(UNKNOWN_TOKEN, None)
    ranked = sorted(rows.values(), key=lambda row: (row.token not in kept, -max(each or 0 for each in row[1:])))
    return tuple(sorted(ranked[:_SHOWN], key=lambda row: -(row.p or 0)))


def _lead(output: Output) -> str:
    return "" if output.margin is None else f", {output.margin:.2f} logits ahead of its second"


def _odds_of(p: float | None) -> str:
    return "" if p is None else f", at {chance(p)}"


def _greedy_verdict(trace: Trace, guess: Guess, verdict: Verdict, output: Output) -> tuple[str, str]:
    favourite = guess.token if verdict.accepted else output.tokens[0]
    guessed, wanted = quoted_apart(trace.pieces, [guess.token, favourite])
    guessed = "something else" if guess.token == UNKNOWN_TOKEN else guessed
    odds = _odds_of(output.p_of(favourite))
    outcome = "accepted" if verdict.accepted else "rejected"
    if verdict.accepted:
        everyday = f"{wanted} is the target's own favourite{odds}, so the guess is accepted."
    else:
        everyday = f"The target's favourite is {wanted}{odds}. The guess is {guessed}, so it is rejected."
    exact = f"The guess is {guessed}. The target's first choice is {wanted}{_lead(output)}. So it is {outcome}."
    return everyday, exact if output.p else ""


def _sampled_verdict(guess: Guess, verdict: Verdict, output: Output, rivals: int) -> tuple[str, str]:
    """A sampled guess's verdict in words.

    `rivals` were rejected at this position before. The verdict's p is what remained after them.
    """
    outcome = "accepted" if verdict.accepted else "rejected"
    if verdict.draw is None or verdict.p is None:
        return f"The server {outcome} this guess, and doesn't tell its random draw.", ""
    p = verdict.p
    listed = output.p_of(guess.token)
    wanted = f"The target gives it {chance(p)}"
    exact_p = ""
    if rivals and listed is not None:
        others = "the rejected guess" if rivals == 1 else f"{rivals} rejected guesses"
        wanted = f"The target gives it {chance(listed)}, or {chance(p)} with {others} ruled out"
        exact_p = f"p = {probability(listed)}, rescaled to {probability(p)} without {others}. "
    luck = "Luck was with it." if verdict.accepted else "Luck was against it."
    if guess.drawn and guess.q:
        bar = f"p/q = {probability(p)}/{probability(guess.q)} = {p / guess.q:.3f}"
        if p >= guess.q:
            everyday = f"{wanted}, no less than the drafter's {chance(guess.q)}, so it is always accepted."
        else:
            everyday = (
                f"{wanted} and the drafter {chance(guess.q)}, so its chance to stay is {chance(p / guess.q)}. {luck}"
            )
    else:
        bar = f"{'' if exact_p else 'p = '}{probability(p)} (a picked guess has q = 1)"
        everyday = f"{wanted}, and that is its chance to stay. {luck}"
    side = "below" if verdict.accepted else "not below"
    return everyday, f"{exact_p}The draw {verdict.draw:.3f} is {side} {bar}. So it is {outcome}."


def _unjudged(round_: Round, guess: Guess) -> str:
    if round_.judged is None:
        return "The target has worked out its own odds here. The verdict comes next."
    if guess.parent < 0 or guess.parent in round_.path:
        return "Never judged: another guess was accepted first, or the text had ended."
    return "Never judged: it follows a guess that wasn't kept, so it belongs to a text that won't be written."


def _explain_unseen(guess: Guess) -> Explanation:
    odds = zip(guess.odds.tokens, guess.odds.probabilities, strict=True) if guess.odds else ()
    candidates = tuple(TokenOdds(token, None, q) for token, q in odds)
    rule = "A guess that the target has yet to see."
    if guess.q is None:
        return Explanation(guess.token, Fate.DRAFTED, rule, candidates)
    if all(row.token != guess.token for row in candidates):
        candidates = (*candidates[: _SHOWN - 1], TokenOdds(guess.token, None, guess.q))
    everyday, exact = (f"{rule} The drafter gives it {q}." for q in (chance(guess.q), f"q = {probability(guess.q)}"))
    return Explanation(guess.token, Fate.DRAFTED, everyday, candidates, exact=exact)


def _explain_guess(trace: Trace, round_: Round, slot: int) -> Explanation:
    guess = round_.guesses[slot]
    fate = round_.guess_fate(slot)
    if round_.verified is None:
        return _explain_unseen(guess)
    output = round_.verified.outputs[guess.parent + 1]
    verdict = next((each for each in round_.judged.verdicts if each.guess == slot), None) if round_.judged else None
    rivals = [each for each in round_.rejected if each < slot and round_.guesses[each].parent == guess.parent]
    if verdict is None:
        rule = _unjudged(round_, guess)
        exact = ""
    elif "temperature" in trace.lacks:
        rule = f"The server {fate.value} this guess, and doesn't tell by which rule."
        exact = ""
    elif verdict.draw is None and trace.header.settings.greedy:
        rule, exact = _greedy_verdict(trace, guess, verdict, output)
    else:
        rule, exact = _sampled_verdict(guess, verdict, output, len(rivals))
    led_to_choice = fate is Fate.REJECTED and guess.parent + 1 == round_.final_row
    choice = round_.judged.choice if round_.judged and led_to_choice else None
    residual = choice.residual if choice else None
    candidates = _candidates(output, [guess.token, *(round_.guesses[each].token for each in rivals[:2])], choice)
    correction = choice.token if choice and residual else None
    return Explanation(guess.token, fate, rule, candidates, residual, exact, correction)


def _explain_choice(trace: Trace, choice: Choice, output: Output, fate: Fate, rejected: Sequence[Guess]) -> Explanation:
    if "temperature" in trace.lacks:
        rule = "The server doesn't tell whether it is the target's favourite, or was drawn at random."
        exact = ""
    elif choice.draw is None and trace.header.settings.greedy:
        rule = f"The target's favourite{_odds_of(choice.p)}."
        exact = f"The target's first choice{_lead(output)}." if output.p else ""
    elif choice.draw is None:
        rule = "The server drew it at random, by the target's odds."
        exact = ""
    elif choice.residual and any(guess.drawn for guess in rejected):
        rule = "Drawn at random from the tokens that the target likes more than the drafter does."
        exact = f"Drawn with {choice.draw:.3f} from the residual: max(0, p − q), scaled to sum to 1."
    elif choice.residual:
        rule = "Drawn at random by the target's odds, leaving out what was rejected."
        exact = f"Drawn with {choice.draw:.3f} from the residual: p without the rejected tokens, scaled to sum to 1."
    else:
        rule = "Drawn at random by the target's odds" + (
            "." if choice.p is None else f", which gave it {chance(choice.p)}."
        )
        exact = f"Drawn from p with the random number {choice.draw:.3f}."
    role = _ROLES.get(fate, "")
    correction = choice.token if choice.residual else None
    candidates = _candidates(output, [guess.token for guess in rejected[:3]], choice)
    return Explanation(choice.token, fate, rule + role, candidates, choice.residual, exact and exact + role, correction)


def _explain_output(trace: Trace, round_: Round, row: int) -> Explanation:
    assert round_.verified is not None
    fate = round_.output_fate(row)
    token = round_.output_token(row)
    output = round_.verified.outputs[row]
    if fate is Fate.ACCEPTED:
        return _explain_guess(
            trace, round_, next(slot for slot in round_.path if round_.guesses[slot].parent == row - 1)
        )
    if round_.judged is None:
        rule = "The target's favourite here. It counts only if every guess before it is accepted."
    elif fate is Fate.REVOKED:
        before = [round_.guesses[slot].token for slot in round_.lineage(row - 1)[-4:]]
        context = (
            "a wrong guess" if UNKNOWN_TOKEN in before else quoted(b"".join(trace.pieces[each] for each in before))
        )
        rule = f"Worked out to follow {context}, which is not how the text goes on. So it is thrown away."
    else:
        assert round_.judged.choice is not None
        rejected = [round_.guesses[slot] for slot in round_.rejected if round_.guesses[slot].parent == row - 1]
        return _explain_choice(trace, round_.judged.choice, output, fate, rejected)
    return Explanation(token, fate, rule, _candidates(output, [token]))


def explain(frame: Frame, ref: TokenRef) -> Explanation:
    trace = frame.trace
    if ref.kind == "prompt":
        return Explanation(trace.header.prompt_ids[ref.slot], Fate.PROMPT, "Part of the prompt: given, not chosen.")
    if "tokens" in trace.lacks and trace.prefill:
        chunk = trace.prefill.choice.token if ref.round < 0 else frame.round_at(ref.round).output_token(0)
        return Explanation(chunk, Fate.PLAIN, "A chunk of text as the server sent it. It may hold several tokens.")
    if ref.round < 0:
        assert trace.prefill is not None
        return _explain_choice(trace, trace.prefill.choice, trace.prefill.output, Fate.PLAIN, ())
    round_ = frame.round_at(ref.round)
    found = _explain_guess(trace, round_, ref.slot) if ref.kind == "guess" else _explain_output(trace, round_, ref.slot)
    if round_.drafted.merged:
        rule = "It arrived with several of the server's rounds at once, so its role isn't known."
        return found._replace(fate=Fate.PLAIN, rule=rule, exact="")
    return found
