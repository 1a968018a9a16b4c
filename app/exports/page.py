"""One self-contained HTML file that replays a run."""

from typing import Any

from draftscope.app.analysis.arrivals import round_noun
from draftscope.app.analysis.explanation import explain
from draftscope.app.analysis.labels import number, percent, running_text, visible
from draftscope.app.analysis.narration import narrate
from draftscope.app.analysis.race import run_title
from draftscope.app.exports.template import filled_page
from draftscope.app.exports.titles import models_of
from draftscope.app.lessons.withholding import without_places
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.events import UNKNOWN_TOKEN
from draftscope.app.trace.figures import figures_at
from draftscope.app.trace.rounds import Phase, TokenRef
from draftscope.app.trace.trace import Trace

_BLANK = "   "


def _round(trace: Trace, index: int, partial: bytes) -> tuple[dict[str, Any], bytes]:
    round_ = trace.rounds[index]
    frame = Frame(trace, trace.steps - 1)

    def chip(ref: TokenRef, token: int, fate: str) -> dict[str, Any]:
        label = _BLANK if token == UNKNOWN_TOKEN else visible(trace.pieces.get(token, b""))
        return {"label": label, "fate": fate, "why": explain(frame, ref).rule}

    guesses = [
        chip(TokenRef(index, "guess", slot), guess.token, round_.guess_fate(slot).value) | {"parent": guess.parent}
        for slot, guess in enumerate(round_.guesses)
    ]
    outputs = [
        chip(TokenRef(index, "output", row), round_.output_token(row), round_.output_fate(row).value)
        for row in range(len(guesses) + 1)
    ]
    chips = [*(guesses[slot] for slot in round_.path), outputs[round_.final_row]]
    text = []
    for token, source in zip(round_.emitted, chips, strict=False):
        label, partial = running_text(trace.pieces[token], partial)
        if source["fate"] == "correction":
            text += [guesses[slot] for slot in round_.rejected[-1:]]
        text.append(source | {"label": label})
    last = visible(trace.pieces[trace.tokens[trace.totals[index].emitted]])
    return {"last": last, "guesses": guesses, "outputs": outputs, "text": text, "tree": round_.is_tree}, partial


def _step(frame: Frame) -> dict[str, Any]:
    known = figures_at(frame)
    figures = [
        number(None if "times" in frame.trace.lacks else frame.speed_up, 2, "×"),
        number(known.tokens_per_s),
        percent(known.acceptance_rate),
        number(known.tokens_per_round),
    ]
    return {
        "round": frame.round_index,
        "phase": Phase.DRAFT if frame.phase is None else frame.phase,
        "say": narrate(frame),
        "figures": figures,
    }


def replay_page(trace: Trace) -> bytes:
    header = trace.header
    first, partial = running_text(trace.pieces[trace.tokens[0]], b"") if trace.tokens else ("", b"")
    rounds = []
    for index in range(trace.whole_rounds):
        round_, partial = _round(trace, index, partial)
        rounds.append(round_)
    machine = f", on {without_places(header.machine)}" if header.machine else ""
    run = {
        "title": run_title(trace),
        "about": f"A real run of {models_of(trace)}{machine}.",
        "notes": " ".join(map(without_places, header.target.notes)),
        "noun": round_noun(trace).capitalize(),
        "prompt": header.settings.prompt,
        "first": first,
        "rounds": rounds,
        "steps": [_step(Frame(trace, step)) for step in range(trace.steps)],
    }
    return filled_page("replay", run)
