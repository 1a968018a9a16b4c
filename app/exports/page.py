"""One self-contained HTML file that replays a run."""

from typing import Any

from draftscope.app.analysis.arrivals import round_noun
from draftscope.app.analysis.characters import labels
from draftscope.app.analysis.explanation import explain
from draftscope.app.analysis.fidelity import check_in_words, judge_name, mechanism_of, warning_of
from draftscope.app.analysis.labels import UNFINISHED, harmless, number, percent, probability
from draftscope.app.analysis.narration import narrate
from draftscope.app.analysis.paragraphs import ends_right_to_left
from draftscope.app.analysis.race import run_title
from draftscope.app.analysis.rule_words import rule_in_brief
from draftscope.app.analysis.run_notes import TRUSTED_Q, trusts_users_q
from draftscope.app.analysis.scope import headline_frame, scope_words
from draftscope.app.analysis.token_labels import token_at, token_of, tokens_between
from draftscope.app.analysis.verdicts import passed, trial_of, written_test
from draftscope.app.exports.palette import legend_of
from draftscope.app.exports.template import filled_page, packed
from draftscope.app.exports.titles import models_of
from draftscope.app.lessons.withholding import without_places
from draftscope.app.rules.rule import Mechanism
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.events import Header
from draftscope.app.trace.figures import figures_at
from draftscope.app.trace.rounds import Phase, TokenRef
from draftscope.app.trace.trace import Trace

_BLANK = "   "  # for a guess whose text isn't known
_CONTEXT = 8  # tokens before a round, which tell its direction and may have begun its first character


def _evidence(trace: Trace, index: int, slot: int) -> dict[str, str]:
    """What a guess is judged by. A sampling target gives odds there, and no token to compare it with."""
    round_ = trace.rounds[index]
    assert round_.judged
    guess = round_.guesses[slot]
    verdict = next((each for each in round_.judged.verdicts if each.guess == slot), None)
    mechanism = mechanism_of(trace.header)
    row = guess.parent + 1
    place = TokenRef(index, "output", row)
    output = trace.output_behind(place)
    if verdict and (trial := trial_of(round_, verdict)):
        written = trial.written()
        return {"figures": f"p {written.p}, q {written.q}\nchance {written.chance}\ndraw {written.draw}"}
    if round_.judged.prefixes:
        prefix = round_.judged.prefixes[slot]
        chance, draw = written_test(prefix.chance, prefix.draw)
        return {"figures": f"chance {chance}\ndraw {draw}\n{'passes' if passed(prefix) else 'fails'}"}
    if verdict and mechanism in (Mechanism.OWN_DRAW, Mechanism.SHARED_NOISE):
        return {"figures": f"target drew\n{token_of(trace, place).label}"}
    if verdict and mechanism is Mechanism.UNKNOWN and output and output.p and verdict.p is not None:
        return {"figures": f"p {probability(verdict.p)}\nfavourite\n{token_of(trace, place, output.tokens[0]).label}"}
    if mechanism is None and "temperature" not in trace.lacks and not round_.is_tree:
        return {"favourite": token_of(trace, place).label}
    return {}


def _key(header: Header) -> str:
    """The sentence that explains the figures under the guesses."""
    mechanism = mechanism_of(header)
    if "probabilities" in header.lacks:
        return ""
    if mechanism is Mechanism.UNKNOWN:
        return f"{judge_name(header)} decides. Under each guess are the target’s p for it, and its favourite."
    opening = "Sampling: the pass gives a distribution at each place."
    if mechanism is not Mechanism.RATIO:
        return " ".join([opening, *rule_in_brief(header)[:1]])
    factor = f"{1 / header.settings.lenience:.3g} × " if warning_of(header) else ""
    return (
        f"{opening} A guess has the probability p in it, and q in the drafter’s. "
        f"Its chance is min(1, {factor}p/q), and a random draw below that accepts it."
    )


def _round(trace: Trace, index: int, text: list[str]) -> dict[str, Any]:
    """A round's chips, and its part of the text. `text` has a label for each token of the output."""
    round_ = trace.rounds[index]
    start = trace.tokens_after(index)
    position = len(trace.header.prompt_ids) + start
    context = [trace.pieces.get(token, b"") for token in tokens_between(trace, position - _CONTEXT, position)]

    def chip(ref: TokenRef, fate: str) -> dict[str, Any]:
        return {
            "label": token_of(trace, ref).label or _BLANK,
            "fate": fate,
            "why": explain(last_frame(trace), ref).rule,
        }

    def in_text(slots: list[int]) -> list[str]:
        pieces = [trace.pieces.get(round_.guesses[slot].token, b"") for slot in slots]
        found = labels([*context, *pieces])[len(context) :]
        return [label if piece else _BLANK for label, piece in zip(found, pieces, strict=True)]

    guesses = [
        chip(TokenRef(index, "guess", slot), round_.guess_fate(slot).value)
        | {"parent": guess.parent, **_evidence(trace, index, slot)}
        for slot, guess in enumerate(round_.guesses)
    ]
    row = round_.final_row
    supplied = len(round_.emitted) > len(round_.path)
    missed = [slot for slot in round_.likeliest_after(row - 1)[:1] if slot in round_.rejected]
    return {
        "last": token_at(trace, position - 1).label,
        "guesses": guesses,
        "own": chip(TokenRef(index, "output", row), round_.output_fate(row).value) if supplied else None,
        "path": round_.path,
        "drafted": in_text(round_.likeliest_after(-1)),
        "written": text[start : start + len(round_.emitted)],
        "missed": [[slot, in_text(round_.lineage(slot))[-1] or UNFINISHED] for slot in missed],
        "depth": max(round_.depths) if round_.is_tree else 0,
        "leftwards": ends_right_to_left(b"".join(context).decode(errors="ignore")),
    }


def _step(frame: Frame) -> dict[str, Any]:
    counted = headline_frame(frame)
    known = figures_at(counted)
    figures = [
        number(None if "times" in frame.trace.lacks else counted.speed_up, 2, "×"),
        number(known.tokens_per_s),
        percent(known.acceptance_rate),
        number(known.tokens_per_round),
    ]
    return {
        "round": frame.round_index,
        "phase": frame.phase,
        "say": narrate(frame),
        "figures": figures,
        "scope": scope_words(counted).capitalize(),
    }


def _notes(trace: Trace) -> list[str]:
    header = trace.header
    check = [check_in_words(header)] if mechanism_of(header) is Mechanism.UNKNOWN else []
    inferred = [trace.end.message] if trace.rounds_inferred and trace.end else []
    return [*header.target.notes, *inferred, *check, *([TRUSTED_Q] if trusts_users_q(trace) else [])]


def replay_data(trace: Trace) -> dict[str, Any]:
    header = trace.header
    text = labels([trace.pieces[token] for token in trace.tokens])
    machine = f", on {without_places(header.machine)}" if header.machine else ""
    frames = [Frame(trace, step) for step in range(trace.steps)]
    return {
        "title": run_title(trace),
        "about": f"A real run of {models_of(trace)}{machine}.",
        "notes": " ".join(map(without_places, _notes(trace))),
        "warning": warning_of(header),
        "key": _key(header),
        "noun": round_noun(trace).capitalize(),
        "phases": [phase.name.lower() for phase in Phase],
        "legend": {fate.value: name for fate, name in legend_of(header).items()},
        "prompt": harmless(header.settings.prompt),
        "first": text[0] if trace.first_choice else "",
        "rounds": [_round(trace, index, text) for index in range(trace.whole_rounds)],
        "steps": [_step(frame) for frame in frames if frame.round_index < trace.whole_rounds],
    }


def replay_page(trace: Trace) -> bytes:
    return filled_page("replay", {"packed": packed(replay_data(trace))})
