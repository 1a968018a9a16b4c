"""One self-contained HTML file that replays a run."""

import base64
import hashlib
import json
import re
from dataclasses import asdict
from typing import Any

from app.analysis.explanation import explain
from app.analysis.labels import number, percent, running_text, short_name, visible
from app.analysis.narration import narrate
from app.analysis.race import run_title
from app.exports.palette import DARK, LIGHT, Palette
from app.storage.paths import RESOURCES
from app.trace.cursor import Frame
from app.trace.rounds import Phase, TokenRef
from app.trace.trace import Trace


def _round(trace: Trace, index: int, partial: bytes) -> tuple[dict[str, Any], bytes]:
    round_, frame = trace.rounds[index], Frame(trace, trace.steps - 1)

    def chip(ref: TokenRef, token: int, fate: str) -> dict[str, Any]:
        return {"label": visible(trace.pieces.get(token, b"")), "fate": fate, "why": explain(frame, ref).rule}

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
    totals = frame.totals
    figures = [
        number(frame.speed_up, 2, "×"),
        number(totals.tokens_per_s),
        percent(totals.acceptance_rate),
        number(totals.tokens_per_round),
    ]
    return {
        "round": frame.round_index,
        "phase": Phase.DRAFT if frame.phase is None else frame.phase,
        "say": narrate(frame),
        "figures": figures,
    }


def _variables(palette: Palette) -> str:
    return "".join(f"--{name}:{colour};" for name, colour in asdict(palette).items() if name != "dark")


def replay_page(trace: Trace) -> bytes:
    header = trace.header
    first, partial = running_text(trace.pieces[trace.tokens[0]], b"") if trace.tokens else ("", b"")
    rounds = []
    for index in range(trace.whole_rounds):
        round_, partial = _round(trace, index, partial)
        rounds.append(round_)
    run = {
        "title": run_title(trace),
        "about": (
            f"A real run of {short_name(header.target.name)} on {header.machine}. "
            f"Drafter: {short_name(header.drafter.name)}."
        ),
        "prompt": header.settings.prompt,
        "first": first,
        "rounds": rounds,
        "steps": [_step(Frame(trace, step)) for step in range(trace.steps)],
    }
    script = (RESOURCES / "replay" / "replay.js").read_text("utf-8")
    parts = {
        "LIGHT": _variables(LIGHT),
        "DARK": _variables(DARK),
        "SCRIPT": script,
        "SCRIPT_HASH": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "RUN": json.dumps(run, separators=(",", ":")).replace("<", "\\u003c"),  # so that no token can end the element
    }
    template = (RESOURCES / "replay" / "replay.html").read_text("utf-8")
    return re.sub(r"@@(\w+)@@", lambda slot: parts[slot[1]], template).encode()
