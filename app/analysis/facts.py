"""The numbers and tokens that a lesson's text can quote, by name."""

from app.analysis.labels import milliseconds, number, percent, quoted, short_name
from app.trace.cursor import Frame
from app.trace.metrics import ratio


def _duration(seconds: float | None) -> str:
    return "–" if seconds is None else milliseconds(seconds)


def facts_at(frame: Frame) -> dict[str, str]:
    """A round's facts are those of the whole round, so that a question can quote what isn't shown yet."""
    trace, totals = frame.trace, frame.totals
    facts = {
        "target": short_name(trace.header.target.name),
        "drafter": short_name(trace.header.drafter.name),
        "target_size": f"{trace.header.target.memory_bytes / 1e9:.1f} GB",
        "drafter_size": f"{trace.header.drafter.memory_bytes / 1e6:,.0f} MB",
        "vocabulary": f"{trace.header.vocabulary_size:,}",
        "tokens": f"{frame.token_count:,}",
        "rounds": f"{totals.rounds:,}",
        "drafted": f"{totals.drafted:,}",
        "accepted": f"{totals.accepted:,}",
        "acceptance_rate": percent(totals.acceptance_rate),
        "hit_rate": percent(totals.hit_rate),
        "tokens_per_round": number(totals.tokens_per_round),
        "tokens_per_s": number(totals.tokens_per_s),
        "plain_tokens_per_s": number(trace.plain_speed),
        "plain_pass_time": _duration(ratio(1, trace.plain_speed)),
        "mean_pass_time": _duration(ratio(totals.verify_s, totals.rounds - trace.inherited_rounds)),
        "guess_time": _duration(totals.seconds_per_guess),
        "speed_up": number(frame.speed_up, 2),
    }
    for depth, counts in enumerate(totals.by_depth, 1):
        facts |= {f"hit_rate_{depth}": percent(counts.hit_rate), f"survival_{depth}": percent(counts.of_drafted)}
    round_ = trace.rounds[frame.round_index] if frame.round else None
    if round_ and round_.verified and round_.judged:
        facts |= {
            "round": str(frame.round_index + 1),
            "round_guesses": str(len(round_.guesses)),
            "round_accepted": str(len(round_.path)),
            "round_tokens": str(len(round_.emitted)),
            "round_time": milliseconds(round_.seconds),
            "draft_time": milliseconds(round_.drafted.seconds),
            "pass_time": milliseconds(round_.verified.seconds),
            "last_token": quoted(trace.pieces[trace.tokens[trace.totals[frame.round_index].emitted]]),
            "own_token": quoted(trace.pieces[round_.emitted[-1]]),
            "last_output": quoted(trace.pieces.get(round_.output_token(len(round_.guesses)), b"")),
        }
        if round_.guesses:
            facts["guess"] = quoted(trace.pieces[round_.guesses[(round_.rejected or [0])[-1]].token])
    return facts
