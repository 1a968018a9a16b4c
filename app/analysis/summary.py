"""A finished run as the JSON that `run` and `stats` print."""

import math
from typing import Any, NamedTuple, get_args

from msgspec.structs import asdict

from draftscope.app.analysis.arrivals import shows_rounds, token_noun, tokens_in
from draftscope.app.analysis.candidates import quoted_candidates
from draftscope.app.analysis.fidelity import (
    Fidelity,
    check_in_words,
    fidelity_of,
    is_users,
    judge_name,
    mechanism_of,
    rule_name,
    warning_of,
)
from draftscope.app.analysis.run_notes import is_lossless, notes_of, trusts_users_q
from draftscope.app.rules.rule import Mechanism
from draftscope.app.settings.schema import LENIENT_RULE
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.events import Detail, Header, ModelInfo, Output
from draftscope.app.trace.figures import prefill_seconds, run_figures
from draftscope.app.trace.ids import told_id
from draftscope.app.trace.metrics import first_difference
from draftscope.app.trace.trace import Trace

# A 16-bit score of 16 to 32 moves in steps of 1/8, and two passes can each be a step or two off.
_NEAR_TIE_MARGINS = {"bfloat16": 0.5, "float16": 0.0625}
_FLOAT32_NEAR_TIE_MARGIN = 1e-3
_FIELDS_OF: dict[Detail, tuple[str, ...]] = {
    "guesses": ("rejected", "by_depth"),
    "prompt": ("prompt_ids",),
    "seed": ("seed",),
}


class Divergence(NamedTuple):
    """Where a run left the plain output that it should have had."""

    position: int
    token: int
    plain_token: int
    margin: float | None  # between the two best scores there
    lead: float | None  # of this run's token over the plain run's, if the pass scored both
    limit: float  # the largest lead that rounding can overturn
    limit_measured: bool
    scored: bool  # False without the scores that decided, so that nothing can be concluded
    overruled: bool = False  # a user's code wrote a token that wasn't the favourite of its own pass

    @property
    def near_tie(self) -> bool:
        return self.lead is not None and 0 <= self.lead <= self.limit and not self.overruled


def _rounding_limit(target: ModelInfo) -> float:
    if target.rounding_margin is not None:
        return target.rounding_margin
    return _NEAR_TIE_MARGINS.get(target.dtype, _FLOAT32_NEAR_TIE_MARGIN)


def _lead(output: Output, token: int, rival: int) -> float | None:
    if output.tokens[:2] == [token, rival] and output.margin is not None:
        return output.margin
    ours = output.p_of(token)
    theirs = output.p_of(rival)
    return round(math.log(ours / theirs), 6) if ours and theirs else None


def _shares_noise(header: Header) -> bool:
    return mechanism_of(header) is Mechanism.SHARED_NOISE


def promises_same_text(trace: Trace) -> bool:
    """Whether the run is to be compared with plain decoding token for token."""
    return trace.header.settings.greedy or _shares_noise(trace.header)


def split_of(trace: Trace) -> Divergence | None:
    if trace.baseline is None or not promises_same_text(trace):
        return None
    position = first_difference(trace.tokens, trace.baseline.token_ids)
    if position is None:
        return None
    output = trace.output_behind(trace.locate(position))
    target = trace.header.target
    assert output is not None
    token = trace.tokens[position]
    rival = trace.baseline.token_ids[position]
    limit = _rounding_limit(target)
    measured = target.rounding_margin is not None
    if _shares_noise(trace.header):  # the scores that competed had the noise in them
        return Divergence(position, token, rival, None, None, limit, measured, scored=False)
    scored = bool(output.p)
    overruled = scored and is_users(trace.header) and token != output.tokens[0]
    lead = _lead(output, token, rival)
    return Divergence(position, token, rival, output.margin, lead, limit, measured, scored, overruled)


def divergence(trace: Trace) -> dict[str, Any] | None:
    """Where the run left the plain output, and whether rounding explains it."""
    split = split_of(trace)
    if split is None:
        return None
    tokens = {"token": split.token, "plain_token": split.plain_token}
    return {
        "position": split.position,
        "margin": split.margin,
        "near_tie": split.near_tie,
        **{f"{name}_id": token for name, token in tokens.items()},
        **{name: trace.pieces[token].decode(errors="replace") for name, token in tokens.items()},
        "lead": split.lead,
        "rounding_margin": split.limit,
    }


def why_unscored(header: Header) -> str:
    if _shares_noise(header):
        return "The trace doesn't hold the noise"
    return "The server tells no scores" if header.settings.server else "This run recorded no scores"


def split_in_words(trace: Trace, split: Divergence) -> str:
    ours, plain = quoted_candidates(trace, trace.locate(split.position), [split.token, split.plain_token])
    place = f"the plain output at {token_noun(trace)} {split.position + 1}: {ours} where plain has {plain}"
    limit = f"{split.limit:.2g}" if split.limit_measured else f"{split.limit:.2g} by rule of thumb"
    if split.near_tie:
        return f"Left {place}, a near-tie (margin {split.lead:.2g}). Rounding, up to {limit}, explains it."
    if not split.scored:
        return f"Differs from {place}. {why_unscored(trace.header)}, so rounding can't be ruled in or out."
    if split.overruled:
        return f"Differs from {place}. {judge_name(trace.header)} passed over the target's favourite."
    if split.lead is None or split.lead < 0:
        return f"Differs from {place}. Rounding doesn't explain it. This is a fault."
    return f"Differs from {place}. The margin, {split.lead:.2g}, is beyond rounding ({limit}). This is a fault."


def sameness(trace: Trace) -> str:
    """The verdict on the output, in words."""
    header = trace.header
    if header.replayed:
        return "A replay: its text was given, so there is nothing to compare."
    same = last_frame(trace).same_as_plain
    split = split_of(trace)
    if same is None and mechanism_of(header) is Mechanism.UNKNOWN:
        return check_in_words(header)
    if same is None and fidelity_of(header) is Fidelity.CHANGED:
        return f"{warning_of(header)}: this is not the distribution of plain decoding."
    if same is None and trusts_users_q(trace):
        return "Sampled: the same distribution as plain, if your drafter drew its guesses from the q that it gave."
    if same is None and not promises_same_text(trace):
        return "Sampled: the same distribution as plain, but the text may differ."
    if same is None:
        return "No plain run to compare with."
    if same and fidelity_of(header) is not Fidelity.SAME:
        return f"Same as plain on this text. {check_in_words(header)}"
    if split:
        return split_in_words(trace, split)
    if same:
        return "Same as plain: yes."
    return f"Differs from the plain output in length.{'' if header.settings.server else ' This is a fault.'}"


def _rule_fields(trace: Trace) -> dict[str, Any]:
    header = trace.header
    settings = header.settings
    fields: dict[str, Any] = {"rule": rule_name(header), "lossless": is_lossless(trace)}
    if settings.rule == LENIENT_RULE:
        fields["lenience"] = settings.lenience
    if own := header.own_rule:
        fields["own_rule"] = {"name": own.name, "checked": own.checked, "finding": own.finding or None}
    return fields


def _round_fields(trace: Trace, index: int) -> dict[str, Any]:
    round_ = trace.rounds[index]
    fields: dict[str, Any] = {
        "drafted": [told_id(guess.token) for guess in round_.guesses],
        "parents": [guess.parent for guess in round_.guesses],
        "accepted": len(round_.path),
        "emitted": list(map(told_id, round_.emitted)),
    }
    if trace.rounds_inferred:
        tokens = tokens_in(trace, range(index, index + 1))
        fields |= {"drafted": None, "parents": None, "accepted": max(0, tokens - 1), "tokens": tokens}
        fields |= {"text": trace.text_of(round_.emitted), "seconds": round_.seconds}
    return fields | ({"merged": True} if round_.drafted.merged else {})


def summarize(trace: Trace) -> dict[str, Any]:
    frame = last_frame(trace)
    header = trace.header
    totals = frame.totals
    figures = run_figures(trace)
    baseline = trace.baseline and {
        "tokens_per_s": trace.plain_speed,
        "same_output": frame.same_as_plain,
        "divergence": divergence(trace),
    }
    summary = {
        "prompt_ids": header.prompt_ids,
        "token_ids": list(map(told_id, trace.tokens)),
        "tokens": figures.tokens,
        "text": trace.text,
        "stop": trace.end.stop if trace.end else None,
        "rounds": [_round_fields(trace, index) for index in range(trace.whole_rounds)],
        "drafted": figures.drafted,
        "accepted": figures.accepted,
        "rejected": totals.rejected,
        "acceptance_rate": figures.acceptance_rate,
        "hit_rate": totals.hit_rate,
        "by_depth": [counts._asdict() for counts in totals.by_depth],
        "tokens_per_round": figures.tokens_per_round,
        "tokens_per_s": figures.tokens_per_s,
        "prefill_s": prefill_seconds(trace),
        "baseline": baseline,
        "speed_up": None if trace.plain_is_stand_in else frame.speed_up,
        "seed": header.settings.seed,
        **_rule_fields(trace),
        "kernel": header.target.kernel,
        "drafter_kernel": header.drafter.kernel or None,
        "cut_short": trace.cut_short,
        "thinking": header.thinking,
        "notes": notes_of(trace) + ([trace.end.message] if trace.end and trace.end.arrivals else []),
    }
    if trace.end and trace.end.totals:
        summary["engine_totals"] = asdict(trace.end.totals)
    if header.settings.server:
        summary["rounds_inferred"] = trace.rounds_inferred
        summary["arrivals"] = trace.end.arrivals if trace.end else None
    if header.replayed:
        summary["replayed"] = asdict(header.replayed)
    untold = [name for detail in header.lacks for name in _FIELDS_OF.get(detail, ())]
    if "token ids" in header.lacks and "guesses" in header.lacks:  # then even their number is in doubt
        untold.append("token_ids")
    if not shows_rounds(trace):
        untold.append("rounds")
    if header.withheld:
        untold.append("prompt_ids")
    lacks = [detail for detail in get_args(Detail) if detail in trace.lacks]
    return summary | dict.fromkeys(untold) | ({"lacks": lacks} if lacks else {})
