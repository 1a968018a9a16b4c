"""A run for a terminal."""

import codecs
import json
import os
import sys

from draftscope.app.analysis.arrivals import length_in_words, rounds_in_words, shows_rounds
from draftscope.app.analysis.labels import counted, harmless, number, percent, visible
from draftscope.app.analysis.paragraphs import can_part
from draftscope.app.analysis.plain_run import no_guess_remarks
from draftscope.app.analysis.recent_text import state_of
from draftscope.app.analysis.rule_words import drafting_details
from draftscope.app.analysis.run_notes import notes_of
from draftscope.app.analysis.summary import sameness, summarize
from draftscope.app.analysis.token_labels import token_of
from draftscope.app.drafters.registry import kind_named
from draftscope.app.drafters.remembered import Memory
from draftscope.app.experiments.kernel_offer import offer_in_words
from draftscope.app.exports.palette import legend_of, states_in
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.events import ModelInfo
from draftscope.app.trace.figures import prefill_seconds, run_figures
from draftscope.app.trace.rounds import Fate, TokenRef
from draftscope.app.trace.trace import Trace

_RECENT_LETTERS = 40
_STYLES = {
    Fate.ACCEPTED: "38;5;33",
    Fate.REJECTED: "9;38;5;166",
    Fate.CORRECTION: "4;38;5;178",
}


class TokenPrinter:
    """Prints tokens as they come: in colour on a terminal, and as bare text into a pipe."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._recent = ""
        self._rejected = ""  # waits for a place where it cuts neither a character nor a right-to-left word

    def _styled(self, text: str, fate: Fate) -> str:
        return f"\x1b[{_STYLES[fate]}m{text}\x1b[0m" if self._coloured and text and fate in _STYLES else text

    def _print_rejected(self) -> None:
        print(self._styled(self._rejected, Fate.REJECTED), end="")
        self._rejected = ""

    def token(self, token: int, fate: Fate, round_index: int = -1) -> None:
        mid_letter = bool(self._decoder.getstate()[0])
        text = "" if token in self._trace.special else self._decoder.decode(self._trace.pieces[token])
        if text and not mid_letter and can_part(self._recent, text):
            self._print_rejected()
        self._recent = (self._recent + text)[-_RECENT_LETTERS:]
        own = fate is Fate.BONUS or state_of(self._trace, fate, round_index) is Fate.CORRECTION
        print(self._styled(harmless(text, self._recent), Fate.CORRECTION if own else fate), end="", flush=True)

    def round(self, index: int) -> None:
        round_ = self._trace.rounds[index]
        for slot in round_.path:
            self.token(round_.guesses[slot].token, Fate.ACCEPTED)
        if round_.judged and round_.judged.choice:
            fate = round_.output_fate(round_.final_row)
            if self._coloured and fate is Fate.CORRECTION:
                ref = TokenRef(index, "guess", round_.rejected[-1])
                self._rejected += visible(*token_of(self._trace, ref))
            self.token(round_.judged.choice.token, fate, index)

    def finish(self) -> None:
        self._print_rejected()
        print("\n")
        if self._coloured:
            legend = legend_of(self._trace.header)
            fates = [fate for fate in _STYLES if fate in states_in(self._trace)]
            print("  ".join(self._styled(legend[fate], fate) for fate in fates))


def described(model: ModelInfo) -> str:
    return f"{model.name} ({model.kernel})" if model.kernel else model.name


def _output(trace: Trace) -> str:
    length = length_in_words(trace)
    if shows_rounds(trace):
        length += f" in {rounds_in_words(trace)}"
    return f"{length}; stop: {trace.end and trace.end.stop}"


def _guesses(trace: Trace) -> str:
    figures = run_figures(trace)
    if figures.guessing is None:
        return "not told"
    if figures.drafted is None:
        parts = [f"{figures.accepted:,} accepted, of an unknown number"]
    else:
        parts = [f"{figures.accepted:,} of {figures.drafted:,} accepted ({percent(figures.acceptance_rate)})"]
    if "guesses" not in trace.lacks:
        parts.append(f"hit rate {percent(trace.totals[-1].hit_rate)}")
    if figures.tokens_per_round or "guesses" not in trace.lacks:
        parts.append(f"{number(figures.tokens_per_round, 2)} tokens a round (acceptance length)")
    return "; ".join(parts)


def _speed(trace: Trace) -> str:
    if trace.header.replayed:
        return "not timed in a replay"
    speed = run_figures(trace).tokens_per_s
    prefill_s = prefill_seconds(trace)
    words = "not known" if speed is None and trace.lacks else f"{number(speed)} tokens/s"
    return words if prefill_s is None else f"{words}; {prefill_s:.2f} s for the prefill"


def _why_guessing_stopped(trace: Trace) -> str:
    """Why a draft model made no guesses in the last rounds, as when the text has outgrown its context."""
    last = [round_.drafted for round_ in trace.rounds[-2:]]
    if not last or kind_named(trace.header.settings.drafter).reads != "tokens":
        return ""
    return last[-1].note if all(not each.guesses and each.note == last[-1].note for each in last) else ""


def print_summary(trace: Trace, memory: Memory = ()) -> None:
    frame = last_frame(trace)
    header = trace.header
    k = f", k = {header.settings.k}" if header.settings.speculates and not header.settings.server else ""
    rows = {
        "target": described(header.target),
        "drafter": ", ".join([described(header.drafter) + k, *drafting_details(header)]),
        **({} if header.thinking is None else {"thinking": "on" if header.thinking else "off"}),
        "output": _output(trace),
        "guesses": _guesses(trace),
        "speed": _speed(trace),
    }
    if trace.baseline:
        speed = f"{number(trace.plain_speed)} tokens/s; speed-up {number(frame.speed_up, 2)}. "
        rows["plain"] = (speed if trace.plain_speed else "") + sameness(trace)
    elif header.own_rule and not any(header.own_rule.name in note for note in header.notes):
        rows["rule"] = sameness(trace)
    if reason := _why_guessing_stopped(trace):
        rows["note"] = f"Guessing stopped: {reason}."
    if trace.end and trace.end.message and not trace.cut_short:
        rows["note"] = trace.end.message
    remarks = [*notes_of(trace), *no_guess_remarks(trace, memory)]
    if merged := sum(round_.drafted.merged for round_ in trace.rounds):
        if trace.rounds_inferred:
            remarks.append(f"{counted(merged, 'chunk')} may have come late, so each counts as a round of its own.")
        else:
            remarks.append(f"{counted(merged, 'round')} arrived merged, so only their sums are known.")
    if offer := offer_in_words(trace):
        remarks.append(offer)
    for name, value in [*rows.items(), *(("note", remark) for remark in remarks)]:
        print(f"{name:8} {harmless(value)}")


def print_json(trace: Trace) -> None:
    print(json.dumps(summarize(trace)), flush=True)
