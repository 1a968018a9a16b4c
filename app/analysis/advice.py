"""What to change about a run, going by its main loss. A change is advised only if the formula says that it helps."""

from collections.abc import Callable

from draftscope.app.analysis import diagnosis
from draftscope.app.analysis.diagnosis import Diagnosis, break_even_words, diagnose, doubt_words, duration, loss_words
from draftscope.app.analysis.forecast.from_run import run_shape
from draftscope.app.analysis.kernel_names import is_gguf, on_a_cpu, on_kernels, on_llama_cpp, run_kernel
from draftscope.app.analysis.labels import counted, percent
from draftscope.app.analysis.pass_cost import FREE_COST
from draftscope.app.analysis.plain_run import is_plain, plain_caption
from draftscope.app.analysis.plain_source import how_to_get_plain, source_sentence, speculated
from draftscope.app.analysis.round_diagnosis import diagnose_rounds, round_caption, round_description
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import of_judged, own_scope_words
from draftscope.app.analysis.summary import split_of
from draftscope.app.analysis.theory import SMALLEST_GAIN, WORTHWHILE, Formula, linear_pass_costs
from draftscope.app.drafters.registry import kind_named
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.schema import DECLARED, MAX_K, OWN_RULE
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.trace import Trace

_QUANTIZED_BITS = 10  # for each weight, with the scales
_LONG_CONTEXT = 0.2  # where attention is this share of a token's arithmetic, or more
_MOST_ROUNDS = 0.75
_GUESSES = DECLARED["k"].label
_LAB = "The Lab's “Will it pay?”"

Remedy = Callable[[Diagnosis], str | None]


def _helps(found: Diagnosis, changed: Formula) -> bool:
    return changed.speed_up > WORTHWHILE * found.formula.speed_up and changed.speed_up >= SMALLEST_GAIN


def _has_fixed_guesses(found: Diagnosis) -> bool:
    return found.settings.k != AUTO and not found.settings.server


def _better_guesses(found: Diagnosis) -> int:
    """How many more guesses the formula would make, or fewer if negative. 0 if that wouldn't be worth it."""
    formula = found.formula
    best = formula.best_guesses
    return best - formula.guesses if best and _helps(found, formula.with_guesses(best)) else 0


def _fewer_guesses(found: Diagnosis) -> str | None:
    if _better_guesses(found) >= 0:
        return None
    if found.settings.server:
        return "Have the server make fewer guesses a round."
    return f"Lower {_GUESSES}, or set it to auto." if _has_fixed_guesses(found) else None


def _more_guesses(found: Diagnosis) -> str | None:
    if _better_guesses(found) <= 0:
        return None
    if found.settings.server:
        return "Have the server make more guesses a round."
    if found.settings.k in (AUTO, MAX_K) or found.formula.guesses < int(found.settings.k):  # it uses fewer than it may
        return None
    if found.block_size:
        return f"A block costs the same however much of it is checked: raise {_GUESSES}, or set it to auto."
    return f"The hit rate is high enough to go further: raise {_GUESSES}, or set it to auto."


def _smaller_tree(found: Diagnosis) -> str | None:
    """The formula knows only chains, so it is asked about this tree without the time of its further branches."""
    totals = found.totals
    if found.settings.branches <= 1 or totals.drafted == totals.drafted_positions:
        return None
    chain = found.formula._replace(guess_cost=found.formula.guess_cost * totals.drafted_positions / totals.drafted)
    if not _helps(found, chain):
        return None
    return f"Lower {DECLARED['tree_nodes'].label}: only one branch of a tree can count."


def _better_drafter(found: Diagnosis) -> str | None:
    """It is tried with half as many misses, since no drafter has none."""
    if not _helps(found, found.formula.with_hit_rate((1 + found.hit_rate) / 2)):
        return None
    if found.settings.server:
        return "The server needs a drafter that is accepted more often."
    return f"Try a drafter that is accepted more often. {_LAB} compares drafters."


def _cheaper_guesses(found: Diagnosis) -> str | None:
    formula = found.formula
    free = formula._replace(guess_cost=0.0, block_cost=0.0)
    if not _helps(found, free):
        return None
    if formula.with_guesses(formula.best_guesses).speed_up > free.speed_up and (more := _more_guesses(found)):
        return more
    if found.settings.server:
        return "The server needs cheaper guesses."
    kind = kind_named(found.settings.drafter)
    if kind.runs_user_code:
        return "Make your drafter quicker."
    if not kind.weights or not (found.seconds_of(diagnosis.DRAFTING) or found.seconds_of(diagnosis.BLOCKS)):
        return None
    int8 = DECLARED["draft_int8"]
    if int8 in kind.settings and not found.settings.draft_int8 and not is_gguf(found.header.drafter):
        return f"Turn on “{int8.label}”, which makes guesses cheaper."
    if found.block_size:
        return "Fewer guesses wouldn't make a block cheaper. Try a smaller drafter, such as a head or lookup."
    is_head = kind.reads in ("hidden states", "layers")
    cheaper = "lookup" if is_head else "an MTP head or lookup"
    return f"A cheaper drafter, such as {cheaper}, may gain. {_LAB} compares drafters."


def _has_slow_kernels(found: Diagnosis) -> bool:
    return found.settings.kernels in ("portable", "stock") and not is_gguf(found.header.target)


def _width_causes(found: Diagnosis) -> list[str]:
    """What the trace shows of this run that is known to make a wide pass expensive."""
    target = found.header.target
    causes = []
    if target.experts:
        causes.append("more tokens read more experts")
    if 0 < 8 * target.memory_bytes <= _QUANTIZED_BITS * target.parameters:
        is_their_doing = on_llama_cpp(target) and on_a_cpu(found.header)
        causes.append("they are slow at wide quantized passes" if is_their_doing else "the weights are quantized")
    shape = run_shape(target, found.header.vocabulary_size)
    if shape and shape.attention_operations(found.context) >= _LONG_CONTEXT * shape.token_operations:
        causes.append(f"each guess attends to {found.context:,} tokens")
    return causes


def _loses_to_width(found: Diagnosis) -> bool:
    formula = found.formula
    return formula.pass_cost > FREE_COST and _helps(found, formula._replace(pass_costs=linear_pass_costs(0)))


def _is_width_costlier(formula: Formula) -> bool:
    """Whether checking a round's guesses costs more than making them."""
    return formula.pass_cost - 1 > formula.guesses * formula.guess_cost + formula.block_cost


def _cheaper_pass(found: Diagnosis) -> str | None:
    formula = found.formula
    if not _loses_to_width(found):
        return None
    if _has_slow_kernels(found):
        return f"Set {DECLARED['kernels'].label} to auto, which makes a wide pass cheaper."
    cost = f"A pass over {formula.guesses + 1} tokens costs {formula.pass_cost:.1f} plain ones"
    if is_gguf(found.header.target):  # which other kernels can run too
        cost = on_kernels(cost, run_kernel(found.header))
    if causes := _width_causes(found):
        cost += f", probably because {' and '.join(causes)}"
    step = _fewer_guesses(found) or _more_guesses(found) or _stop_guessing(found)
    return f"{cost}. {step or f'{_LAB} shows where it costs less.'}"


def _quicker_judging(found: Diagnosis) -> str | None:
    if found.settings.rule == OWN_RULE:
        return "Your own rule does the judging: make it quicker, or choose a bundled one."
    return _more_guesses(found) or "This work doesn't grow with the target, so it matters less beside a larger one."


def _more_rounds_with_guesses(found: Diagnosis) -> str | None:
    """If they would gain more than the main loss takes. Their time is part of “one pass a round”."""
    formula = found.formula
    always = formula._replace(guessing_share=1.0)
    if formula.guessing_share > _MOST_ROUNDS or not _helps(found, always):
        return None
    if 100 * (1 - formula.speed_up / always.speed_up) < found.main_loss.percent:
        return None
    idle = f"More is lost in the {percent(1 - formula.guessing_share)} of the rounds that had no guess"
    if found.settings.server:
        return f"{idle}."
    if kind_named(found.settings.drafter).reads == "text" and _has_fixed_guesses(found):
        return f"{idle}: a lookup needs text that repeats, and a draft model or a head doesn't."
    threshold = DECLARED["draft_p_min"]
    if found.settings.draft_p_min and threshold.applies(found.settings):
        return f"{idle}. Try a lower {threshold.label}."
    return None


def _stop_guessing(found: Diagnosis) -> str | None:
    if found.pays:
        return None
    if found.settings.server:
        return "Switch the server's speculation off."
    return f"Set {_GUESSES} to auto, which stops guessing when it loses." if _has_fixed_guesses(found) else None


def _remedies(found: Diagnosis) -> tuple[Remedy, ...]:
    """Those for the main loss, then those for whatever else stands in the way."""
    if found.loses_little:
        return (_more_guesses, _better_drafter)
    for_misses: tuple[Remedy, ...] = (_smaller_tree, _fewer_guesses, _better_drafter, _cheaper_guesses, _cheaper_pass)
    if _is_width_costlier(found.formula) and (_has_slow_kernels(found) or _width_causes(found)):
        for_misses = (_cheaper_pass, *for_misses)  # it is what makes a miss expensive
    by_loss: dict[str, tuple[Remedy, ...]] = {
        diagnosis.REJECTED_GUESSES: for_misses,
        diagnosis.DRAFTING: (_cheaper_guesses, _fewer_guesses, _cheaper_pass, _more_guesses),
        diagnosis.BLOCKS: (_more_guesses, _cheaper_guesses, _cheaper_pass),
        diagnosis.WIDENING: (_cheaper_pass, _fewer_guesses, _more_guesses),
        diagnosis.ACCEPTED_GUESSES: (_fewer_guesses, _more_guesses, _cheaper_guesses),
        diagnosis.OVERHEAD: (_quicker_judging,),
    }
    return by_loss[found.main_loss.name]


def advice(found: Diagnosis) -> str:
    """What to change, with controls named by their labels. It never asks for what is set already."""
    if found.doubtful:
        return doubt_words(found.plain_is_lent)
    remedies = (_more_rounds_with_guesses, *_remedies(found), _stop_guessing)
    remedy = next(filter(None, (each(found) for each in remedies)), "By the formula, no single change gains much.")
    return remedy if found.pays else f"Guessing doesn't pay here. {remedy}"


def blame_on_kernels(trace: Trace) -> str:
    """What a finished run suffered that the same file may not on Draftscope's kernels, if anything."""
    header = trace.header
    if not (on_llama_cpp(header.target) and on_a_cpu(header) and trace.baseline):
        return ""
    if kind_named(header.settings.drafter).runs_user_code:  # a trace mustn't choose a file to run
        return ""
    found = diagnose(last_frame(trace))
    split = split_of(trace)
    faults = []
    if found and _loses_to_width(found) and (_is_width_costlier(found.formula) or not found.pays):
        faults.append("the cost of a wide pass")
    if split and header.settings.greedy and not split.overruled:
        faults.append("the changed text")
    return f"llama.cpp's kernels are the likely cause of {' and of '.join(faults)}." if faults else ""


def diagnosis_caption(scene: Scene) -> str:
    if is_plain(scene.frame):
        return plain_caption(scene)
    if by_rounds := diagnose_rounds(scene.frame):
        return round_caption(by_rounds)
    found = diagnose(scene.frame)
    return f"{loss_words(found)} {advice(found)}" if found else ""


def diagnosis_description(scene: Scene) -> str:
    trace = scene.frame.trace
    found = diagnose(scene.frame)
    if not is_plain(scene.frame) and (by_rounds := diagnose_rounds(scene.frame)):
        return round_description(by_rounds)
    if found is None and trace.header.settings.server and speculated(trace):
        return how_to_get_plain(trace)
    if found is None:
        return diagnosis_caption(scene) or "No round with guesses has been timed against plain decoding."
    parts = ", ".join(f"{part.name} {part.percent}%" for part in found.parts)
    return (
        f"{own_scope_words(scene.frame).capitalize()}, {counted(found.totals.emitted, 'token')} took "
        f"{duration(found.totals.seconds)}, against {duration(found.plain_s)} for plain decoding: {parts}. "
        f"Hit rate {percent(found.hit_rate)}, {of_judged(trace, found.totals)}; "
        f"{break_even_words(found.break_even)}. {diagnosis_caption(scene)} {source_sentence(trace)}"
    ).rstrip()
