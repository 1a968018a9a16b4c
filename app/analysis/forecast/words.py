"""A forecast in short sentences, for the command, the page and the captions. None of them reads like a measurement."""

from draftscope.app.analysis.forecast.scenario import SEARCHED_GUESSES, Forecast, Limit
from draftscope.app.analysis.kernel_names import on_kernels
from draftscope.app.analysis.labels import counted, one_line, percent
from draftscope.app.analysis.theory import SMALLEST_GAIN

_LIMITS: dict[Limit, str] = {
    "hit rate": "the hit rate: a miss throws away the guesses after it",
    "drafter": "the drafter: its guesses take too much of a round",
    "arithmetic": "arithmetic: the pass is too wide for the guesses to be free",
    "attention": "attention: every guess has to attend to the whole context",
    "experts": "the experts: each further token in a pass makes it read more of them",
    "memory": "memory: the weights and the KV caches don't fit",
}


def size(count: float) -> str:
    """Bytes in the unit of a graphics card's label, which is a power of two."""
    gibibytes = count / 2**30
    if gibibytes < 0.1:
        return f"{max(1.0, count / 2**20):.0f} MiB"
    return f"{gibibytes:,.1f} GiB"


def _two_digits(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"


def _wait(seconds: float) -> str:
    if seconds < 1:
        return f"{_two_digits(1000 * seconds)} ms"
    if seconds < 120:
        return f"{_two_digits(seconds)} s"
    return f"{_two_digits(seconds / 60)} minutes" if seconds < 7200 else f"{_two_digits(seconds / 3600)} hours"


def verdict(f: Forecast) -> str:
    """What the range comes to, as a clause."""
    low, high = f.interval
    if not f.memory.drafter_fits:
        return "but only with more memory"
    if low >= SMALLEST_GAIN:
        return "so it should pay"
    if high < SMALLEST_GAIN:
        return "so it shouldn't pay"
    return "so it may pay, or not" if f.speed_up >= SMALLEST_GAIN else "so it probably doesn't pay"


def headline(f: Forecast) -> str:
    low, high = f.interval
    return f"Forecast: ×{low:.2f} to ×{high:.2f}, about ×{f.speed_up:.2f} at k = {f.k}, {verdict(f)}."


def conditions(f: Forecast) -> str:
    scenario = f.scenario
    costs = scenario.costs
    drafted = f", drafted by {costs.drafter.shape.label}," if costs.drafter else ""
    load = f"{counted(scenario.users, 'user')} with {counted(scenario.context, 'token')} of context"
    each = " each" if scenario.users > 1 else ""
    return one_line(f"{costs.target.shape.label}{drafted} on {costs.machine}: {load}{each}.")


def hit_rate(f: Forecast) -> str:
    rate = f.scenario.hit_rate
    doubt = f" ({percent(rate.low)} to {percent(rate.high)})" if percent(rate.low) != percent(rate.high) else ""
    share = f" {percent(rate.guessing_share)} of the rounds have guesses." if rate.guessing_share < 1 else ""
    return one_line(f"The hit rate is {percent(rate.value)}{doubt}, {rate.source}.{share}")


def basis(f: Forecast) -> str:
    costs = f.scenario.costs
    if costs.basis == "data sheet":
        return "The costs are modelled from the hardware's stated peaks. Nothing was timed."
    if costs.basis == "rates":
        return "The costs are modelled from the machine's measured rates. No model was timed."
    where = "on llama-server" if costs.basis == "engine" else on_kernels("in this run", costs.kernel)
    if f.measured:
        return f"The costs were timed {where}, and the speed-up is worked out from them."
    return f"The costs are modelled: these passes are wider, or later in a text, than those timed {where}."


def limit(f: Forecast) -> str:
    if f.limited_by == "hit rate" and f.formula.hit_rate == 1:
        return "It is limited only by k, since every guess is accepted."
    return f"It is limited by {_LIMITS[f.limited_by]}."


def best_k(f: Forecast) -> str:
    if f.memory.target_fits and not f.memory.drafter_fits:
        return "No k pays while the drafter doesn't fit."
    if not f.best_k:
        return "No k is forecast to pay, so plain decoding is best."
    best = "The best k is" if f.memory.target_fits else "With enough memory, the best k would be"
    further = " or more" if f.best_k >= SEARCHED_GUESSES and not f.scenario.costs.block else ""
    return f"{best} {f.best_k}{further}, for about ×{f.best_speed_up:.2f}."


def memory(f: Forecast) -> str:
    target, drafter, available = f.memory
    if available is None:
        added = f", and the drafter {size(drafter)} more" if drafter else ""
        return f"With its KV caches the target takes about {size(target)}{added}."
    if not f.memory.target_fits:
        return f"The target doesn't fit: with its KV caches it takes about {size(target)} of {size(available)}."
    if not drafter:
        return f"The target fits: with its KV caches it takes about {size(target)} of {size(available)}."
    fits = "fits" if f.memory.drafter_fits else "doesn't fit"
    return f"The drafter {fits}: it adds about {size(drafter)} to the target's {size(target)}, of {size(available)}."


def first_token(f: Forecast) -> str:
    wait = _wait(f.first_token)
    plain = _wait(f.plain_first_token)
    against = f", against {plain} without the drafter" if plain != wait else ""
    return f"A prompt of that length waits about {wait} for its first token{against}."


def speed(f: Forecast) -> str:
    who = "Each user gets" if f.scenario.users > 1 else "That is"
    speculative = _two_digits(f.plain_speed * f.speed_up)
    return f"{who} about {speculative} tokens a second, against about {_two_digits(f.plain_speed)} without guesses."
