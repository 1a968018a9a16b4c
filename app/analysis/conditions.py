"""The scenario that Many users and the map of Break-even show: the run's own, until their controls move it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from draftscope.app.analysis.break_even import EXAMPLE, GUESS_COST, GUESSES, HIT_RATE, within_limits
from draftscope.app.analysis.forecast.costs import Costs, Passes, PassTime
from draftscope.app.analysis.forecast.from_run import run_context, run_costs, run_hit_rate, run_shape
from draftscope.app.analysis.forecast.hardware import bundled_hardware
from draftscope.app.analysis.forecast.hit_rate import HitRate
from draftscope.app.analysis.forecast.measured import measured_cases, measured_scenario
from draftscope.app.analysis.forecast.quantizations import quantized
from draftscope.app.analysis.forecast.roofline import modelled_costs
from draftscope.app.analysis.forecast.scenario import USUAL_CONTEXT, Forecast, Scenario
from draftscope.app.analysis.forecast.shapes import Shape, bundled_shapes, usual_drafter
from draftscope.app.analysis.kernel_names import measured_on
from draftscope.app.analysis.plain_run import makes_guesses
from draftscope.app.analysis.run_formula import block_size, has_costs, has_own_costs, run_formula
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.scope import WITH_NOISE, is_noisy, own_totals, short_scope
from draftscope.app.analysis.speed_map import CONTEXT_STOPS, USER_STOPS, Dot, forecast_of
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.trace import Trace

USERS = "users"
CONTEXT = "context"
HARDWARE = "hardware"
MODEL = "model"
BITS = "bits"

RUN = "run"  # the run's own machine or model, or the bits that a model is stored in
SERVER = "llama-server"  # the machine whose measurements are bundled
BIT_OPTIONS = {RUN: "Bits as stored", "F16": "16 bits", "Q8_0": "8 bits", "Q4_K_M": "4 bits"}

_USUAL_HARDWARE = "rtx-4090"
_USUAL_MODEL = "Llama-3.1-8B"
_SERVER_BITS = ["F16", "Q4_K_M"]


def machine_options() -> dict[str, str]:
    bundled = {name: each.title for name, each in bundled_hardware().items()}
    return {RUN: "This run’s machine", SERVER: "A real llama-server"} | bundled


def model_options() -> dict[str, str]:
    return {RUN: "This run’s model"} | {name: name for name in bundled_shapes()}


def _frame(scene: Scene) -> Frame:
    """The frame to go by. Until the cursor has passed a guess, that is the run's last."""
    frame = scene.frame
    return frame if has_costs(frame) else last_frame(frame.trace)


def _run_target(trace: Trace) -> Shape | None:
    return run_shape(trace.header.target, trace.header.vocabulary_size)


def has_own_machine(scene: Scene) -> bool:
    """Whether the run timed its passes, and tells enough of its model to carry them over to other conditions."""
    return has_own_costs(_frame(scene)) and _run_target(scene.frame.trace) is not None


def machines(scene: Scene) -> list[str]:
    """Those that can be chosen, with the default first. Likewise the models and the bits."""
    return [RUN if has_own_machine(scene) else _USUAL_HARDWARE, SERVER, *bundled_hardware()]


def machine_of(scene: Scene) -> str:
    return scene.choice(HARDWARE, machines(scene))


def models(scene: Scene) -> list[str]:
    """Passes that were timed hold only for the model that they were timed on."""
    if machine_of(scene) in (RUN, SERVER):
        return [RUN]
    return [RUN if _run_target(scene.frame.trace) else _USUAL_MODEL, *bundled_shapes()]


def bits(scene: Scene) -> list[str]:
    machine = machine_of(scene)
    if machine in (RUN, SERVER):
        return [RUN] if machine == RUN else _SERVER_BITS
    shape = bundled_shapes().get(scene.choice(MODEL, models(scene)))
    return [each for each in BIT_OPTIONS if each != RUN or not (shape and shape.bits == 16)]


def _modelled_costs(scene: Scene) -> Costs:
    trace = scene.frame.trace
    model = scene.choice(MODEL, models(scene))
    target = _run_target(trace) if model == RUN else bundled_shapes()[model]
    assert target
    is_own = model == RUN and makes_guesses(trace)
    drafter = run_shape(trace.header.drafter, target.vocabulary) if is_own else usual_drafter(target)
    quantization = scene.choice(BITS, bits(scene))
    if quantization != RUN:
        target = quantized(target, quantization)
    costs = modelled_costs(target, drafter, bundled_hardware()[machine_of(scene)])
    return costs._replace(block=block_size(trace) if is_own and drafter else 0)


def starting_scenario(scene: Scene) -> Scenario:
    """The scenario of the chosen machine and model, before any slider is moved."""
    machine = machine_of(scene)
    if machine == SERVER:
        return measured_scenario(scene.choice(BITS, _SERVER_BITS))
    frame = _frame(scene)
    costs = run_costs(frame) if machine == RUN else _modelled_costs(scene)
    assert costs
    if not (own_totals(frame).drafted and (hit_rate := run_hit_rate(frame))):
        return Scenario(HitRate.given(EXAMPLE[HIT_RATE] / 100, "an example"), costs, k=EXAMPLE[GUESSES])
    if scene.choice(MODEL, models(scene)) != RUN:  # another drafter, which always guesses
        hit_rate = hit_rate._replace(guessing_share=1.0, source="borrowed from this run")
    context = run_context(frame) if machine == RUN else USUAL_CONTEXT
    return Scenario(hit_rate, costs, context=context, k=run_formula(frame).guesses)


def _chosen_context(scene: Scene, start: int) -> int:
    return round(max(1, min(CONTEXT_STOPS[-1], scene.number(CONTEXT, start)))) if scene.is_set(CONTEXT) else start


@dataclass(frozen=True)
class _GivenDrafter:
    """A drafter whose guess costs a given share of the target's plain pass, whatever the conditions."""

    shape: Shape
    target: Passes
    cost: float

    @property
    def knee(self) -> float:
        return self.target.knee

    def time(self, users: int, tokens: int, context: int) -> PassTime:
        return PassTime(weights=self.cost * self.target.time(users, tokens, context).seconds)

    def prefill_seconds(self, tokens: int) -> float:
        return self.cost * self.target.prefill_seconds(tokens)

    def was_timed(self, users: int, tokens: int, context: int) -> bool:
        return False


def _at_cost(costs: Costs, cost: float) -> Costs:
    weightless = msgspec.structs.replace(costs.target.shape, name="a drafter", parameters=0, attention=())
    drafter = _GivenDrafter(costs.drafter.shape if costs.drafter else weightless, costs.target, cost)
    return costs._replace(drafter=drafter, guess_seconds=0.0, rereads=False)


def scenario_of(scene: Scene) -> Scenario:
    start = starting_scenario(scene)
    costs = start.costs
    hit_rate = start.hit_rate
    if scene.is_set(HIT_RATE):
        given = HitRate.given(within_limits(HIT_RATE, scene.number(HIT_RATE, 0)) / 100, "as on its slider")
        hit_rate = given._replace(guessing_share=hit_rate.guessing_share)
    if scene.is_set(GUESS_COST) and not costs.block:
        costs = _at_cost(costs, within_limits(GUESS_COST, scene.number(GUESS_COST, 0)) / 100)
    k = within_limits(GUESSES, scene.number(GUESSES, start.k or 1))
    return replace(
        start,
        hit_rate=hit_rate,
        costs=costs,
        users=round(max(1, min(USER_STOPS[-1], scene.number(USERS, 1)))),
        context=_chosen_context(scene, start.context),
        k=min(k, costs.block - 1) if costs.block else k,
    )


def dots_of(scene: Scene) -> list[Dot]:
    """What was really measured on the chosen machine, with the chosen models."""
    machine = machine_of(scene)
    if machine == SERVER:
        cases = [case for case in measured_cases() if case.quantization == scene.choice(BITS, _SERVER_BITS)]
        return [Dot(case.users, case.context, case.speed_up, case.k, "measured on llama-server") for case in cases]
    frame = scene.frame
    if machine != RUN or not (has_costs(frame) and frame.speed_up):
        return []
    source = f"measured, {WITH_NOISE if is_noisy(frame) else short_scope(frame)}"
    return [Dot(1, run_context(frame), frame.speed_up, run_formula(frame).guesses, source)]


class Outlook(NamedTuple):
    """The forecast on show, and what stands beside it."""

    forecast: Forecast
    dots: list[Dot]
    measured: Dot | None  # at these very conditions
    stands_in: bool  # the machine is a bundled one only because the run doesn't tell its own


def outlook_of(scene: Scene) -> Outlook:
    scenario = scenario_of(scene)
    dots = dots_of(scene)
    is_moved = scene.is_set(HIT_RATE) or scene.is_set(GUESS_COST)
    here = (scenario.users, scenario.context, scenario.k)
    measured = next((each for each in dots if (each.users, each.context, each.k) == here and not is_moved), None)
    stands_in = machine_of(scene) not in (RUN, scene.text(HARDWARE))
    return Outlook(forecast_of(scenario), dots, measured, stands_in)


def setting_words(outlook: Outlook) -> list[str]:
    """The models and the machine, in wordings from long to short."""
    costs = outlook.forecast.scenario.costs
    target = costs.target.shape
    machine = f"llama-server, {costs.machine}" if costs.basis == "engine" else costs.machine
    machine += ", as an example" if outlook.stands_in else ""
    drafted = f", drafted by {costs.drafter.shape.name}," if costs.drafter else ""
    where = measured_on(machine, costs.kernel)
    with_models = [f"{target.label}{drafted} on {where}", f"{target.label} on {where}"]
    return [*with_models, f"On {where}", f"On {machine}", target.label]
