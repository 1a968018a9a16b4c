"""Why one token was kept or dropped, with that position's own numbers."""

from typing import NamedTuple

from app.analysis.labels import probability, quoted
from app.trace.cursor import Frame
from app.trace.events import Choice, Guess, Odds, Output, Verdict
from app.trace.rounds import Fate, Round, TokenRef
from app.trace.trace import Trace

_SHOWN = 5


class Candidate(NamedTuple):
    token: int
    p: float | None
    q: float | None


class Explanation(NamedTuple):
    token: int
    fate: Fate
    rule: str
    candidates: tuple[Candidate, ...] = ()
    residual: Odds | None = None


def decisive_token(frame: Frame) -> TokenRef | None:
    """What the inspector follows while nothing is selected: the guess that the round turns on."""
    if frame.round is None:
        return TokenRef(-1, "output", 0) if frame.token_count else None
    whole = frame.round
    if frame.shown_guesses:
        slot = whole.rejected[-1] if whole.rejected else whole.path[-1] if whole.path else 0
        return TokenRef(frame.round_index, "guess", slot)
    return TokenRef(frame.round_index, "output", 0) if whole.verified else None


def _candidates(output: Output, token: int, p: float | None = None) -> tuple[Candidate, ...]:
    qs: list[float | None] = list(output.q) if output.q else [None] * len(output.tokens)
    rows = [Candidate(*row) for row in zip(output.tokens, output.p, qs, strict=False)]
    if token not in output.tokens:
        rows.append(Candidate(token, p, None))
    rows.sort(key=lambda row: (row.token != token, -max(row.p or 0, row.q or 0)))
    return tuple(sorted(rows[:_SHOWN], key=lambda row: -(row.p or 0)))


def _lead(output: Output) -> str:
    return "" if output.margin is None else f", {output.margin:.2f} logits ahead of its second"


def _verdict_rule(trace: Trace, guess: Guess, verdict: Verdict, output: Output) -> str:
    outcome = "accepted" if verdict.accepted else "rejected"
    if verdict.draw is None or verdict.p is None:
        guessed, wanted = quoted(trace.pieces[guess.token]), quoted(trace.pieces.get(output.tokens[0], b""))
        return f"The guess is {guessed}. The target's first choice is {wanted}{_lead(output)}. So it is {outcome}."
    if guess.drawn and guess.q:
        bar = f"p/q = {probability(verdict.p)}/{probability(guess.q)} = {verdict.p / guess.q:.3f}"
    else:
        bar = f"p = {verdict.p:.3f} (the guess was picked, so q counts as 1)"
    return f"The draw {verdict.draw:.3f} is {'below' if verdict.accepted else 'not below'} {bar}. So it is {outcome}."


def _explain_guess(trace: Trace, round_: Round, slot: int) -> Explanation:
    guess, fate = round_.guesses[slot], round_.guess_fate(slot)
    if round_.verified is None:
        odds = zip(guess.odds.tokens, guess.odds.probabilities, strict=True) if guess.odds else ()
        belief = "" if guess.q is None else f" The drafter gives it q = {probability(guess.q)}."
        candidates = tuple(Candidate(token, None, q) for token, q in odds)
        return Explanation(guess.token, fate, f"A guess that the target has yet to see.{belief}", candidates)
    output = round_.verified.outputs[guess.parent + 1]
    verdict = next((each for each in round_.judged.verdicts if each.guess == slot), None) if round_.judged else None
    if verdict:
        rule = _verdict_rule(trace, guess, verdict, output)
    elif round_.judged is None:
        rule = "The pass has given the target's p at this position. The verdict comes next."
    elif guess.parent < 0 or guess.parent in round_.path:
        rule = "Never judged: another guess was accepted first, or the text had ended."
    else:
        rule = "Never judged: it follows a guess that fell, so even this p belongs to a text that won't be written."
    choice = round_.judged.choice if round_.judged else None
    led_to_choice = fate is Fate.REJECTED and guess.parent + 1 == round_.final_row
    return Explanation(
        guess.token, fate, rule, _candidates(output, guess.token), choice.residual if choice and led_to_choice else None
    )


def _explain_choice(choice: Choice, output: Output, fate: Fate) -> Explanation:
    if choice.draw is None:
        rule = f"The target's first choice{_lead(output)}."
    elif choice.residual:
        rule = f"Drawn with {choice.draw:.3f} from the residual: max(0, p − q), scaled to sum to 1."
    else:
        rule = f"Drawn from p with {choice.draw:.3f}."
    role = {Fate.CORRECTION: " It replaces the rejected guess.", Fate.BONUS: " It came free with the check."}
    return Explanation(
        choice.token, fate, rule + role.get(fate, ""), _candidates(output, choice.token, choice.p), choice.residual
    )


def _explain_output(trace: Trace, round_: Round, row: int) -> Explanation:
    assert round_.verified is not None
    fate, token, output = round_.output_fate(row), round_.output_token(row), round_.verified.outputs[row]
    if fate is Fate.ACCEPTED:
        return _explain_guess(
            trace, round_, next(slot for slot in round_.path if round_.guesses[slot].parent == row - 1)
        )
    if round_.judged is None:
        rule = "The target's likeliest token here. It counts only if every guess before it is accepted."
    elif fate is Fate.REVOKED:
        context = b"".join(trace.pieces[round_.guesses[slot].token] for slot in round_.lineage(row - 1)[-4:])
        rule = f"Computed to follow {quoted(context)}, which is not how the text goes on. So it is thrown away."
    else:
        assert round_.judged.choice is not None
        return _explain_choice(round_.judged.choice, output, fate)
    return Explanation(token, fate, rule, _candidates(output, token))


def explain(frame: Frame, ref: TokenRef) -> Explanation:
    trace = frame.trace
    if ref.kind == "prompt":
        return Explanation(trace.header.prompt_ids[ref.slot], Fate.PROMPT, "Part of the prompt: given, not chosen.")
    if ref.round < 0:
        assert trace.prefill is not None
        return _explain_choice(trace.prefill.choice, trace.prefill.output, Fate.PLAIN)
    round_ = frame.round_at(ref.round)
    return _explain_guess(trace, round_, ref.slot) if ref.kind == "guess" else _explain_output(trace, round_, ref.slot)
