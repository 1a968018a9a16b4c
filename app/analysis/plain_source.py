"""Where a server's run has its plain speed from, and how to get one."""

from contextlib import suppress
from datetime import datetime

from draftscope.app.analysis.labels import counted, number, one_line
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.lent_plain import LentPlain
from draftscope.app.trace.trace import Trace

RACING_ENGINES = ("Ollama", "mlx-lm")  # where a request can switch speculation off


def speculated(trace: Trace) -> bool:
    """Whether the run's rounds, its engine's totals or its arrival times show guesses."""
    return trace.rounds_inferred or bool(run_figures(trace).drafted)


def lent_plain(trace: Trace) -> LentPlain | None:
    """The plain speed that the run goes by, unless it has a plain run of its own."""
    return None if trace.baseline else trace.lent_plain


def _reply_words(plain: LentPlain) -> str:
    details = [f"“{one_line(plain.label)}”"] if plain.label else []
    with suppress(ValueError, OverflowError, OSError):
        details.append(datetime.fromtimestamp(plain.created).strftime("%d %b, %H:%M").lstrip("0"))
    return ", ".join(details)


def lent_words(plain: LentPlain) -> tuple[str, ...]:
    """Its source, from long to short."""
    speed = f"Plain speed, {number(plain.tokens_per_s)} tokens/s"
    if plain.source == "own passes":
        passes = f"from this run's {plain.counted:,} passes without guesses"
        return (f"{speed}: {passes}.", f"Plain: {passes}.", "Plain: its passes without guesses.")
    if plain.source == "same prompt":
        source = "a plain reply to the same prompt"
        detailed = f"{source} ({_reply_words(plain)})"
    else:
        source = counted(plain.counted, "other plain reply", "other plain replies")
        detailed = f"{source} of this model, at a similar context"
    return (
        f"{speed}: timed apart, on {detailed}.",
        f"Plain: timed apart, on {detailed}.",
        f"Plain: timed apart, on {source}.",
        "Plain was timed apart.",
    )


def source_words(trace: Trace) -> tuple[str, ...]:
    """Where a server's run has its plain speed from, from long to short. Empty for any other run."""
    if plain := lent_plain(trace):
        return lent_words(plain)
    if trace.baseline and trace.header.settings.server:
        return ("Plain: timed apart, on the same prompt with the server's speculation off.", "Plain was timed apart.")
    return ()


def source_sentence(trace: Trace) -> str:
    return next(iter(source_words(trace)), "")


def source_captions(trace: Trace) -> tuple[str, ...]:
    """The same in a few words, to go under the speed-up."""
    plain = lent_plain(trace)
    if plain and plain.source == "own passes":
        return ("against its passes without guesses", "by its own plain passes", "by its own passes")
    if not source_words(trace):
        return ()
    rival = "other replies" if plain and plain.source == "other replies" else "the same prompt"
    return (f"against {rival}, timed apart", "plain timed apart", "timed apart")


def how_to_get_plain(trace: Trace) -> str:
    """The hint for a run with guesses and no speed-up."""
    if trace.header.replayed:
        return "A replay isn't timed, so it has no speed to explain."
    if not trace.header.settings.server:
        return "Weighing the guesses needs this run's own times, and a measured plain speed."
    if trace.end is None:
        return "The guesses are weighed once the reply has ended."
    if run_figures(trace).tokens_per_s is None:
        return "Weighing the guesses needs this reply's speed, which the server doesn't tell."
    if trace.plain_speed:
        return "This starts with the first round that was timed."
    if trace.end.arrivals == "buffered":
        return "This reply was held back on its way, so its speed can't be weighed against a plain one."
    how = "send the same prompt with the server's speculation off. The library then pairs the two runs"
    if (engine := trace.header.target.kernel) in RACING_ENGINES:
        how = f"connect to {engine}, and run this prompt with “Race plain decoding” on. Or {how}"
    return f"There is no plain speed to weigh the guesses against. To get one, {how}."
