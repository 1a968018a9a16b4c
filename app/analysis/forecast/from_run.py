"""A run as the starting point of a forecast: its hit rate, its models, and its own costs if it timed them."""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from draftscope.app.analysis.forecast.costs import Costs
from draftscope.app.analysis.forecast.hit_rate import HitRate
from draftscope.app.analysis.forecast.shapes import Attention, Shape, bundled_shapes
from draftscope.app.analysis.forecast.timed import PassTimings, TimedPasses
from draftscope.app.analysis.kernel_names import on_a_cpu, on_llama_cpp, run_kernel
from draftscope.app.analysis.labels import short_name
from draftscope.app.analysis.pass_cost import curve_of, processor_of
from draftscope.app.analysis.run_formula import has_own_costs, run_formula
from draftscope.app.analysis.scope import own_totals
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.events import Header, ModelInfo

_USUAL_CACHED = 2048  # eight heads of 128, for keys and for values
# On a CPU, attention is slower than the products with the weights. Both shares were timed with SmolLM2-1.7B on a Zen 3.
_OWN_ATTENTION_RATE = 0.5
_LLAMA_CPP_ATTENTION_RATE = 0.05


def run_hit_rate(frame: Frame) -> HitRate | None:
    totals = own_totals(frame)
    if not totals.judged_positions:
        return None
    formula = run_formula(frame)
    counted = HitRate.counted(totals.accepted, totals.judged_positions, "from this run")
    return counted._replace(value=formula.hit_rate, guessing_share=formula.guessing_share)


def run_context(frame: Frame) -> int:
    return len(frame.trace.header.prompt_ids) + frame.judged_totals.counted_tokens


def _usual_shape(info: ModelInfo, vocabulary: int) -> Shape:
    """A trace doesn't hold a model's widths, so these are the usual ones for its weights and layers."""
    layers = info.layers
    hidden = round((math.sqrt(vocabulary**2 + 48 * layers * info.parameters) - vocabulary) / (24 * layers))
    return Shape(
        name=short_name(info.name.partition(" for ")[0]),  # as in "MTP head for owner/model"
        parameters=info.parameters,
        layers=layers,
        hidden=hidden,
        vocabulary=vocabulary,
        attention=(Attention(layers, min(_USUAL_CACHED, 2 * hidden), hidden),),
        tied=True,
    )


def run_shape(info: ModelInfo, vocabulary: int, shapes: Mapping[str, Shape] = {}) -> Shape | None:
    """The shape of a run's target or drafter, in as many bits as it ran in. None if it has no weights to go by.

    `shapes` are those that are known from the models' files, by their names in the run.
    """
    shape = shapes.get(info.name) or bundled_shapes().get(short_name(info.name))
    if shape and info.layers not in (0, shape.layers):  # a head is named after its target
        shape = None
    if shape is None and info.parameters and info.layers:
        shape = _usual_shape(info, vocabulary)
    if shape is None or not info.memory_bytes:
        return shape
    bits = 8 * info.memory_bytes / shape.parameters
    return replace(shape, bits=bits, quantization=f"{bits:.0f} bits")


def _attention_rate(header: Header) -> float:
    if not on_a_cpu(header):
        return 1.0
    return _LLAMA_CPP_ATTENTION_RATE if on_llama_cpp(header.target) else _OWN_ATTENTION_RATE


def run_costs(frame: Frame, shapes: Mapping[str, Shape] = {}) -> Costs | None:
    """Costs that give the run's own formula for one user at its context. None if it didn't measure them."""
    header = frame.trace.header
    target = run_shape(header.target, header.vocabulary_size, shapes)
    if target is None or not has_own_costs(frame) or not frame.plain_speed:
        return None
    plain = 1 / frame.plain_speed
    formula = run_formula(frame)
    curve = curve_of(frame.trace)
    widest = max(curve.widest, formula.guesses + 1)
    relative = curve.costs | dict(enumerate(formula.pass_costs, 1))
    context = run_context(frame)

    def timings(shape: Shape, single: float) -> PassTimings:
        widths = {width: single * cost for width, cost in relative.items()}
        return PassTimings(
            shape=shape, widths=widths, assumed_beyond=widest, context=context, attention_rate=_attention_rate(header)
        )

    passes = TimedPasses(timings(target, plain))
    guess_s = formula.guess_cost * plain
    costs = Costs(passes, None, processor_of(frame.trace), "run", guess_seconds=guess_s, kernel=run_kernel(header))
    drafter = run_shape(header.drafter, header.vocabulary_size, shapes)
    # A drafter's passes aren't timed by width, so they follow the target's curve.
    if drafter and formula.block_cost:
        block = header.drafter.block_size
        single = formula.block_cost * plain / formula.pass_costs[min(block, len(formula.pass_costs)) - 1]
        return costs._replace(drafter=TimedPasses(timings(drafter, single), passes), block=block)
    if drafter and formula.guess_cost:
        guesses = TimedPasses(timings(drafter, formula.guess_cost * plain), passes)
        return costs._replace(drafter=guesses, guess_seconds=0.0)
    return costs
