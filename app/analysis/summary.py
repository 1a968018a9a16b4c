"""A finished run as the JSON that `run` and `stats` print."""

from typing import Any

from app.trace.cursor import last_frame
from app.trace.events import UNKNOWN_TOKEN
from app.trace.metrics import first_difference
from app.trace.trace import Trace

# A 16-bit score of 16 to 32 moves in steps of 1/8, and two passes can each be a step or two off.
_NEAR_TIE_MARGINS = {"bfloat16": 0.5, "float16": 0.0625}
_FLOAT32_NEAR_TIE_MARGIN = 1e-3


def divergence(trace: Trace) -> dict[str, Any] | None:
    """Where a greedy run left the plain output, and whether rounding explains it."""
    if trace.baseline is None or not trace.header.settings.greedy:
        return None
    position = first_difference(trace.tokens, trace.baseline.token_ids)
    if position is None:
        return None
    output = trace.output_behind(trace.locate(position))
    assert output is not None
    device, dtype, *_ = *trace.header.target.kernel.split(), "", ""
    limit = _FLOAT32_NEAR_TIE_MARGIN if device == "fbgemm" else _NEAR_TIE_MARGINS.get(dtype, _FLOAT32_NEAR_TIE_MARGIN)
    close = output.margin is not None and output.margin <= limit
    near_tie = close and trace.baseline.token_ids[position] in output.tokens
    return {"position": position, "margin": output.margin, "near_tie": near_tie}


def sameness(trace: Trace) -> str:
    """The verdict on the output, in words."""
    if not trace.header.settings.greedy:
        return "Sampled: the same distribution as plain, but the text may differ."
    same, split = last_frame(trace).same_as_plain, divergence(trace)
    if same is None:
        return "No plain run to compare with."
    if split and split["near_tie"]:
        return f"Left the plain output at token {split['position'] + 1}, a near-tie (margin {split['margin']:.2g})."
    if split:
        return f"Differs from the plain output at token {split['position'] + 1}. This is a fault."
    return "Same as plain: yes." if same else "Differs from the plain output in length. This is a fault."


def summarize(trace: Trace) -> dict[str, Any]:
    frame, header = last_frame(trace), trace.header
    totals = frame.totals
    baseline = trace.baseline and {
        "tokens_per_s": trace.plain_speed,
        "same_output": frame.same_as_plain,
        "divergence": divergence(trace),
    }
    return {
        "prompt_ids": header.prompt_ids,
        "token_ids": trace.tokens,
        "text": trace.text,
        "stop": trace.end.stop if trace.end else None,
        "rounds": [
            {
                "drafted": [None if guess.token == UNKNOWN_TOKEN else guess.token for guess in round_.guesses],
                "parents": [guess.parent for guess in round_.guesses],
                "accepted": len(round_.path),
                "emitted": round_.emitted,
            }
            for round_ in trace.rounds[: trace.whole_rounds]
        ],
        "drafted": totals.drafted,
        "accepted": totals.accepted,
        "rejected": totals.rejected,
        "acceptance_rate": totals.acceptance_rate,
        "hit_rate": totals.hit_rate,
        "by_depth": [counts._asdict() for counts in totals.by_depth],
        "tokens_per_round": totals.tokens_per_round,
        "tokens_per_s": totals.tokens_per_s,
        "prefill_s": trace.prefill.seconds if trace.prefill else None,
        "baseline": baseline,
        "speed_up": frame.speed_up if trace.baseline or len(trace.paired_s) > 1 else None,
        "seed": header.settings.seed,
        "kernel": header.target.kernel,
        "drafter_kernel": header.drafter.kernel or None,
        "cut_short": trace.cut_short,
    }
