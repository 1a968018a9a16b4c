"""One sentence for each step of a run, from the trace alone."""

from collections.abc import Sequence

from draftscope.app.analysis.arrivals import shows_rounds, timed_with, token_noun, tokens_in
from draftscope.app.analysis.candidates import quoted_candidates
from draftscope.app.analysis.copying import recalled_sentence
from draftscope.app.analysis.fidelity import Fidelity, fidelity_of, is_users, judge_name, mechanism_of
from draftscope.app.analysis.labels import counted, milliseconds, number, one_line
from draftscope.app.analysis.odds import is_sampled
from draftscope.app.analysis.reasons import outcome, prefix_name
from draftscope.app.analysis.recent_text import ends_text
from draftscope.app.analysis.summary import sameness, split_of
from draftscope.app.analysis.token_labels import token_at, token_of
from draftscope.app.analysis.verdicts import longest_passed, passed, trial_of, written_test
from draftscope.app.drafters.registry import kind_named
from draftscope.app.rules.rule import Mechanism
from draftscope.app.settings.schema import NO_DRAFTER
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.events import UNKNOWN_TOKEN, Detail, Prefix, Verdict
from draftscope.app.trace.figures import figures_at
from draftscope.app.trace.rounds import Fate, Phase, Round, TokenRef
from draftscope.app.trace.trace import Trace

_ENDINGS = {
    "eos": "The target ended its answer after",
    "length": "The length limit was reached after",
    "context": "The target's context was full after",
    "cancelled": "The run was stopped after",
    "error": "The run broke off after",
}
_HOW_JUDGED: dict[Mechanism | None, str] = {
    Mechanism.BLOCK: "Each prefix of the guesses gets a test of its own, and the longest that passes is kept.",
    Mechanism.UNKNOWN: "The verdicts are shown one by one, from the left.",
}
_NAMED_GUESSES = 2  # of a tree's rejected ones; more are only counted


def _guesses(count: int) -> str:
    return counted(count, "guess", "guesses")


def _took(trace: Trace, seconds: float, needs: Detail = "phase times") -> str:
    """The words for how long it took, or nothing if that wasn't measured."""
    lacks = trace.header.lacks
    return f" in {milliseconds(seconds)}" if seconds > 0 and needs not in lacks and "times" not in lacks else ""


def _draft(frame: Frame, round_: Round) -> str:
    header = frame.trace.header
    drafted = round_.drafted
    count = len(drafted.guesses)
    note = one_line(drafted.note)
    if not count:
        if drafted.drafter == NO_DRAFTER:
            return "Plain decoding makes no guesses: only the last token goes into the next pass."
        return f"No guess this round: {note}." if note else "No guess this round."
    what = f"a tree of {count} tokens" if round_.is_tree else counted(count, "token")
    template = kind_named(drafted.drafter).narration.replace(" in {took}", _took(frame.trace, drafted.seconds))
    sentence = template.format(what=what, took="an unknown time", header=header)
    if drafted.recalled:
        sentence = recalled_sentence(drafted.recalled, what)
    return f"{sentence}; it stops because {note}." if note else f"{sentence}."


def _verify(frame: Frame, round_: Round) -> str:
    assert round_.verified is not None
    count = len(round_.guesses)
    took = _took(frame.trace, round_.verified.seconds)
    known = "the last token" if frame.token_count else "the whole prompt"
    if not count:
        weights = "the weights that this token needs" if frame.trace.header.target.experts else "all its weights"
        return f"One pass of the target reads {weights}{took}, and yields one token."
    return (
        f"One pass of the target takes {known} and {_guesses(count)} together{took}, "
        f"and works out what comes next after each of the {'' if frame.token_count else 'last '}{count + 1}."
    )


def _rejection(trace: Trace, round_: Round, place: TokenRef, token: int) -> str:
    missed = [
        round_.guesses[slot].token for slot in round_.rejected if round_.guesses[slot].parent == round_.final_row - 1
    ]
    named = len(missed) <= _NAMED_GUESSES and UNKNOWN_TOKEN not in missed
    own, *others = quoted_candidates(trace, place, [token, *missed] if named else [token])
    wrong = " or ".join(others) or (f"the {_guesses(len(missed))}" if len(missed) > 1 else "the guess")
    accepted = len(round_.path)
    opening = f"After {counted(accepted, 'accepted guess', 'accepted guesses')}, the" if accepted else "The"
    mechanism = mechanism_of(trace.header)
    if mechanism is Mechanism.UNKNOWN:
        kept = f"accepted {_guesses(accepted)}, then " if accepted else ""
        sentence = f"{judge_name(trace.header)} {kept}wrote {own}, not {wrong}"
    elif "temperature" in trace.lacks:
        sentence = f"{opening} target wrote {own}, not {wrong}"
    elif mechanism is None:
        sentence = f"{opening} target wanted {own}, not {wrong}"
    elif mechanism in (Mechanism.OWN_DRAW, Mechanism.SHARED_NOISE):
        sentence = f"{opening} target drew {own}, not {wrong}"
    elif mechanism is Mechanism.BLOCK:
        longest = f"The longest prefix that passed has {_guesses(accepted)}" if accepted else "No prefix passed"
        sentence = f"{longest}, and {own} was drawn in place of {wrong}"
    else:
        sentence = f"{opening} random draw went against {wrong}, and {own} was drawn in its place"
    followed = any(guess.parent in round_.rejected for guess in round_.guesses)
    return f"{sentence}; what followed is thrown away." if followed else f"{sentence}."


def _prefix_test(prefixes: Sequence[Prefix], slot: int) -> str:
    prefix = prefixes[slot]
    chance, draw = written_test(prefix.chance, prefix.draw)
    longest = longest_passed(prefixes)
    if passed(prefix):
        return f"the draw for {prefix_name(slot + 1)}, {draw}, is below the chance, {chance}"
    if longest > slot:
        return f"its own test failed, but {prefix_name(longest)} passed together, which saves it"
    return (
        f"the draw for {prefix_name(slot + 1)}, {draw}, is not below the chance, {chance}, and nothing later saves it"
    )


def _grounds(trace: Trace, round_: Round, verdict: Verdict) -> str:
    """What decided a verdict, to follow it in a sentence."""
    assert round_.verified and round_.judged
    mechanism = mechanism_of(trace.header)
    is_or_not = "is" if verdict.accepted else "is not"
    if trial := trial_of(round_, verdict):
        p, q, chance, draw, factor = trial.written()
        return f": its chance is min(1, {factor}{p}/{q}) = {chance}, and the draw, {draw}, {is_or_not} below that"
    if round_.judged.prefixes:
        return f": {_prefix_test(round_.judged.prefixes, verdict.guess)}"
    if mechanism is Mechanism.UNKNOWN:
        guess = round_.guesses[verdict.guess]
        output = round_.verified.outputs[guess.parent + 1]
        is_favourite = guess.token == output.tokens[0]
        if verdict.accepted and verdict.p == 0:
            return ", though the target gives it no chance at all"
        if not output.p or is_favourite == verdict.accepted or is_sampled(trace):
            return ""
        return ", though it is the target's favourite" if is_favourite else ". It isn't the target's favourite"
    if mechanism is Mechanism.OWN_DRAW:
        return f": it {is_or_not} the token that the target drew there"
    if mechanism is Mechanism.SHARED_NOISE:
        return f": it {is_or_not} the token that the target drew with that place's noise"
    if mechanism is None and "temperature" not in trace.lacks:
        return f": it {is_or_not} the target's likeliest token there"
    return ""


def _verdict(frame: Frame, round_: Round) -> str:
    """The last verdict that has landed, while the judging goes on."""
    if not frame.landed_verdicts:
        return _HOW_JUDGED.get(mechanism_of(frame.trace.header), "The guesses are judged one by one, from the left.")
    verdict = frame.landed_verdicts[-1]
    subject = f"Guess {verdict.guess + 1}"
    if round_.guesses[verdict.guess].token != UNKNOWN_TOKEN:
        subject += f", {token_of(frame.trace, TokenRef(frame.round_index, 'guess', verdict.guess)).quoted},"
    return f"{subject} is {outcome(verdict)}{_grounds(frame.trace, round_, verdict)}."


def _judge(frame: Frame, round_: Round) -> str:
    assert round_.judged is not None
    if round_.guesses and not frame.settled:
        return _verdict(frame, round_)
    choice = round_.judged.choice
    accepted = len(round_.path)
    is_unknown = mechanism_of(frame.trace.header) is Mechanism.UNKNOWN
    judge = judge_name(frame.trace.header) if is_unknown else "The target"
    if ends_text(frame.trace, frame.round_index):
        return f"{judge} accepts a guess that ends the text, so nothing after it counts."
    if choice is None:
        return f"{judge} accepted {_guesses(accepted)} of {len(round_.guesses)}, and added no token of its own."
    place = TokenRef(frame.round_index, "output", round_.final_row)
    own = token_of(frame.trace, place).quoted
    fate = round_.output_fate(round_.final_row)
    if fate is Fate.PLAIN:
        whose = "next" if is_unknown else "target's"
        return f"There is nothing to judge, and the {whose} token is {own}."
    if fate is Fate.BONUS:
        right = {1: "The guess was", 2: "Both guesses were"}.get(accepted, f"All {accepted} guesses were")
        right = f"A path of {_guesses(accepted)} was" if round_.is_tree else right
        return f"{right} accepted, and the same pass already gave the next token, {own}, as a bonus."
    return _rejection(frame.trace, round_, place, choice.token)


def _saves(frame: Frame, round_: Round) -> str:
    prefixes = round_.judged.prefixes if round_.judged and frame.settled else ()
    saved = sum(not passed(prefix) for prefix in prefixes[: len(round_.path)])
    return f" The block saved {_guesses(saved)} whose own test failed." if saved else ""


def _departure(frame: Frame, round_: Round) -> str:
    """The first token of a settled round that a user's code wrote against the favourite, where that isn't by chance."""
    trace = frame.trace
    if not (frame.settled and round_.verified and is_users(trace.header)) or "probabilities" in trace.lacks:
        return ""
    for row, token in zip([0, *(slot + 1 for slot in round_.path)], round_.emitted, strict=False):
        output = round_.verified.outputs[row]
        p = output.p_of(token)
        if p != output.p[0] and (p == 0 or not is_sampled(trace)):
            ref = TokenRef(frame.round_index, "output", row)
            written, favourite = quoted_candidates(trace, ref, [token, output.tokens[0]])
            if p == 0:
                return f" The target gives {written} no chance at all."
            return f" The target's favourite was {favourite}, not {written}."
    return ""


def _yield(frame: Frame, round_: Round, subject: str) -> str:
    won = len(round_.emitted)
    took = _took(frame.trace, round_.seconds, "times")
    sentence = f"{subject} {counted(won, 'token')}{took}"
    if took and round_.guesses and (speed := frame.plain_speed):
        sentence += f", where plain decoding takes {milliseconds(won / speed)}"
    return sentence


def _rolls_back(trace: Trace, round_: Round) -> bool:
    """Whether the trace shows the target's KV cache losing the unused guesses. A user's loop may forget to."""
    if "caches" in trace.lacks or not (round_.verified and round_.committed):
        return False
    return round_.verified.caches.target - round_.committed.caches.target >= len(round_.guesses) - len(round_.path)


def _commit(frame: Frame, round_: Round) -> str:
    sentence = _yield(frame, round_, "The round yields")
    unused = len(round_.guesses) - len(round_.path)
    if not unused:
        return f"{sentence}."
    if is_users(frame.trace.header) and not _rolls_back(frame.trace, round_):
        return f"{sentence}, and leaves {_guesses(unused)} unused."
    return f"{sentence}. The target forgets {counted(unused, 'unused guess', 'unused guesses')}."


def _sent(trace: Trace, index: int) -> str:
    seconds = trace.rounds[index].seconds
    took = _took(trace, seconds, "times")
    tokens = tokens_in(trace, timed_with(trace, index) if took else range(index, index + 1))
    known = tokens > 0 and "token counts" not in trace.lacks
    return f"The server sends {counted(tokens, 'token') if known else 'a chunk of text'}{took}"


def _opaque(frame: Frame, round_: Round) -> str:
    """A server's round of which only the outcome is known."""
    if round_.drafted.merged:
        caveat = "Several of the server's rounds arrived together, so they can't be told apart."
    else:
        caveat = "The server doesn't tell what was guessed."
    if round_.judged is None:
        return caveat
    return f"{_sent(frame.trace, frame.round_index)}. {caveat}"


def _inferred(frame: Frame) -> str:
    """A round that only its arrival shows. All of it arrived at once, so each phase tells all."""
    trace = frame.trace
    round_ = trace.rounds[frame.round_index]
    if round_.committed is None:
        return ""
    if round_.drafted.merged:
        return "This text may have been held up on its way, so its round can't be told."
    tokens = tokens_in(trace, range(frame.round_index, frame.round_index + 1))
    if round_.drafted.untimed:
        return f"The first token came with {counted(tokens, 'other')}, so they have no time of their own."
    after = f" after {milliseconds(round_.seconds)}"
    if tokens <= 1:
        return f"One token arrives alone{after}: this pass accepted no guess, or was given none."
    accepted = counted(tokens - 1, "accepted guess", "accepted guesses")
    return f"{tokens} tokens arrive together{after}, so one pass gave them: {accepted} and the target's own token."


def _ending(frame: Frame) -> str:
    trace = frame.trace
    assert trace.end is not None
    tokens = figures_at(frame).tokens
    length = counted(frame.token_count, "chunk") if tokens is None else counted(tokens, "token")
    sentence = f"{_ENDINGS[trace.end.stop]} {length}"
    if not trace.end.message and split_of(trace):
        return sameness(trace)  # it matters most, and fills both lines
    if trace.header.replayed:
        sentence = f"The replayed text ends after {length}"
    countable = shows_rounds(trace) and not any(round_.drafted.merged for round_ in trace.rounds)
    if frame.totals.rounds and countable:
        sentence += f" in {counted(frame.totals.rounds, 'round')}"
    if frame.speed_up is not None and "times" not in trace.header.lacks:
        sentence += f", at {number(frame.speed_up, 2)} times plain speed"
    worth_saying = trace.baseline or fidelity_of(trace.header) is not Fidelity.SAME
    return f"{sentence}. {one_line(trace.end.message) or (sameness(trace) if worth_saying else '')}".strip()


def _opening(frame: Frame) -> str:
    trace = frame.trace
    size = len(trace.header.prompt_ids)
    prompt = "the prompt" if "prompt" in trace.header.lacks else f"the prompt's {counted(size, 'token')}"
    if trace.prefill and trace.first_choice is None:
        return f"This loop has no pass over {prompt} alone: its first round reads them along with the first guesses."
    if frame.step == 0 or trace.prefill is None:
        return f"The target reads {prompt} in one go: the prefill."
    if trace.prefill.reused and "prompt" not in trace.header.lacks:
        prompt = f"the prompt's {counted(size - trace.prefill.reused, 'new token')}"
    if "tokens" in trace.lacks and "times" in trace.lacks:
        return f"The target read {prompt}, and the server sent the whole reply at once."
    first = f"the first {token_noun(trace)}, {token_at(trace, size).quoted}"
    return f"In the prefill, the target read {prompt}{_took(trace, trace.prefill.seconds, 'times')} and gave {first}."


def narrate(frame: Frame) -> str:
    round_ = frame.round
    if frame.at_end:
        return _ending(frame)
    if round_ is None:
        return _opening(frame)
    if frame.trace.rounds_inferred:
        return _inferred(frame)
    if round_.drafted.merged or ("guesses" in frame.trace.header.lacks and round_.drafted.drafter != NO_DRAFTER):
        return _opaque(frame, round_)
    if frame.phase == Phase.DRAFT:
        return _draft(frame, round_)
    if frame.phase == Phase.VERIFY:
        return _verify(frame, round_)
    if frame.phase == Phase.JUDGE:
        return _judge(frame, round_) + _saves(frame, round_) + _departure(frame, round_)
    return _commit(frame, round_)
