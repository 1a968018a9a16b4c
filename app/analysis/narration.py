"""One sentence for each step of a run, from the trace alone."""

from app.analysis.labels import counted, milliseconds, number, quoted
from app.analysis.summary import sameness
from app.drafters.registry import kind_named
from app.settings.schema import NO_DRAFTER
from app.trace.cursor import Frame
from app.trace.rounds import Fate, Phase, Round

_ENDINGS = {
    "eos": "The target ended its answer after",
    "length": "The length limit was reached after",
    "context": "The target's context was full after",
    "cancelled": "The run was stopped after",
    "error": "The run broke off after",
}


def _guesses(count: int) -> str:
    return counted(count, "guess", "guesses")


def _draft(frame: Frame, round_: Round) -> str:
    header, drafted = frame.trace.header, round_.drafted
    count, took = len(drafted.guesses), milliseconds(drafted.seconds)
    if not count:
        if drafted.drafter == NO_DRAFTER:
            return "Plain decoding makes no guesses: only the last token goes into the next pass."
        return f"No guess this round: {drafted.note}." if drafted.note else "No guess this round."
    what = f"a tree of {count} tokens" if round_.is_tree else counted(count, "token")
    sentence = kind_named(drafted.drafter).narration.format(what=what, took=took, header=header)
    return f"{sentence}; it stops because {drafted.note}." if drafted.note else f"{sentence}."


def _verify(round_: Round) -> str:
    assert round_.verified is not None
    count, took = len(round_.guesses), milliseconds(round_.verified.seconds)
    if not count:
        return f"One pass of the target reads all its weights, takes {took}, and yields one token."
    return (
        f"One pass of {took} takes the last token and {_guesses(count)}, "
        f"and gives the target's own next token after each of the {count + 1}."
    )


def _judge(frame: Frame, round_: Round) -> str:
    assert round_.judged is not None
    pieces, choice, accepted = frame.trace.pieces, round_.judged.choice, len(round_.path)
    if choice is None:
        return "The target agrees that the text ends here, so nothing after that guess counts."
    own, fate = quoted(pieces[choice.token]), round_.output_fate(round_.final_row)
    if fate is Fate.PLAIN:
        return f"There is nothing to judge, and the target's token is {own}."
    if fate is Fate.BONUS:
        right = "The guess was" if accepted == 1 else f"All {accepted} guesses were"
        right = f"A path of {_guesses(accepted)} was" if round_.is_tree else right
        return f"{right} accepted, and the same pass already gave the next token, {own}, as a bonus."
    missed = [index for index in round_.rejected if round_.guesses[index].parent == round_.final_row - 1]
    wrong = " or ".join(quoted(pieces[round_.guesses[index].token]) for index in missed) or "the guess"
    opening = f"After {counted(accepted, 'right guess', 'right guesses')}, the" if accepted else "The"
    if choice.draw is None:
        middle = f"{opening} target wanted {own}, not {wrong}"
    else:
        middle = f"{opening} draw went against {wrong}, and {own} was drawn in its place"
    return f"{middle}; what followed is thrown away."


def _commit(frame: Frame, round_: Round) -> str:
    assert round_.verified is not None and round_.committed is not None
    won, dropped = len(round_.emitted), round_.verified.caches.target - round_.committed.caches.target
    sentence = f"The round yields {counted(won, 'token')} in {milliseconds(round_.seconds)}"
    if round_.guesses and (speed := frame.trace.plain_speed):
        sentence += f", where plain decoding takes {milliseconds(won / speed)}"
    return f"{sentence}; the cache is cut back by {dropped}." if dropped > 0 else f"{sentence}."


def _ending(frame: Frame) -> str:
    trace = frame.trace
    assert trace.end is not None
    sentence = f"{_ENDINGS[trace.end.stop]} {counted(frame.token_count, 'token')}"
    if frame.totals.rounds:
        sentence += f" in {counted(frame.totals.rounds, 'round')}"
    if frame.speed_up is not None and trace.baseline:
        sentence += f", at {number(frame.speed_up, 2)} times plain speed"
    return f"{sentence}. {trace.end.message or (sameness(trace) if trace.baseline else '')}".strip()


def narrate(frame: Frame) -> str:
    trace, round_ = frame.trace, frame.round
    if frame.at_end:
        return _ending(frame)
    if round_ is None:
        size = counted(len(trace.header.prompt_ids), "token")
        if frame.step == 0 or trace.prefill is None:
            return f"The prompt is {size} long, and the target reads it in one go."
        first = quoted(trace.pieces[trace.prefill.choice.token])
        return (
            f"Reading the prompt's {size} took {milliseconds(trace.prefill.seconds)} and gave the first token, {first}."
        )
    if frame.phase == Phase.DRAFT:
        return _draft(frame, round_)
    if frame.phase == Phase.VERIFY:
        return _verify(round_)
    return _judge(frame, round_) if frame.phase == Phase.JUDGE else _commit(frame, round_)
