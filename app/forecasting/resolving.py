"""From a request to the scenario that it stands for, with a note for everything that had to be assumed."""

from dataclasses import replace
from typing import NamedTuple

from draftscope.app.analysis.forecast.costs import Costs
from draftscope.app.analysis.forecast.from_run import run_context, run_costs, run_hit_rate
from draftscope.app.analysis.forecast.hardware import THIS_MACHINE, Hardware, hardware_named, is_this_machine
from draftscope.app.analysis.forecast.hit_rate import HitRate
from draftscope.app.analysis.forecast.roofline import modelled_costs
from draftscope.app.analysis.forecast.scenario import MOST_CONTEXT, USUAL_CONTEXT, Scenario
from draftscope.app.analysis.forecast.temperature import at_temperature
from draftscope.app.analysis.kernel_names import is_gguf, on_llama_cpp
from draftscope.app.analysis.run_formula import run_formula
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.forecasting.memo import once
from draftscope.app.forecasting.naming import is_same_model
from draftscope.app.forecasting.pair import choose_pair, run_kind, run_shapes
from draftscope.app.forecasting.request import MOST_K, ForecastRequest, check_request
from draftscope.app.forecasting.room import Room
from draftscope.app.forecasting.this_machine import this_machine
from draftscope.app.models.gguf.names import is_gguf_name
from draftscope.app.progress import Monitor
from draftscope.app.rules.registry import RULES
from draftscope.app.servers.logs.log import EngineLog
from draftscope.app.servers.tallies import Reading, Tally
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.figures import engine_totals

_FEW_ROUNDS = 0.25


class Resolved(NamedTuple):
    scenario: Scenario
    notes: list[str]


def _without_the_runs_own(request: ForecastRequest) -> ForecastRequest:
    """To name only what the run had anyway is to name nothing."""
    if request.frame is None:
        return request
    header = request.frame.trace.header
    named = ((request.target, header.target.name), (request.draft_model, header.drafter.name))
    is_same_pair = all(is_same_model(name, own) for name, own in named if name)
    if is_same_pair and request.drafter in ("", header.settings.drafter):
        return replace(request, target="", draft_model="", drafter="")
    return request


def _names_models(request: ForecastRequest) -> bool:
    return bool(request.target or request.draft_model or request.drafter or request.quantization)


def _runs_hit_rate(frame: Frame, k: int | None) -> tuple[HitRate, int | None]:
    """With the run's guesses a round. A server that shows no rounds may still tell totals, as its log would."""
    if counted := run_hit_rate(frame):
        return counted, run_formula(frame).guesses
    told = engine_totals(frame.trace)
    tally = Tally(told.drafted, told.accepted or 0, told.rounds or None)
    if told.drafted and told.accepted is not None and tally.is_possible:
        log = EngineLog("the server", Reading("its totals", [tally]))
        if log.hit_rate is None and k is None:
            raise BadInputError("The server told only its totals for this run. Give the k that it ran with.")
        return log.for_forecast(k), log.k
    raise BadInputError("This run has no judged guesses, so it has no hit rate. Give another run, or a hit rate.")


def _hit_rate(request: ForecastRequest, notes: list[str]) -> tuple[HitRate, int | None]:
    """With the k that it was taken at, if that is known."""
    kind = DRAFTERS.get(request.drafter)
    if request.hit_rate:
        if kind and kind.weights is None and request.hit_rate.guessing_share == 1:
            notes.append(f"The {kind.noun} is taken to find a match in every round. On most texts it doesn't.")
        return request.hit_rate, None
    if request.log:
        return request.log.for_forecast(request.given_k), request.log.k
    if request.frame is None:
        raise BadInputError("A forecast needs a hit rate: from a run, from an engine's log, or your own.")
    hit_rate, k = _runs_hit_rate(request.frame, request.given_k)
    if _names_models(request) and not request.frame.trace.header.settings.server:
        notes.append("The hit rate came from another pair of models, the run's. Yours may be higher or lower.")
    if request.draft_model or (kind and kind.weights):
        hit_rate = hit_rate._replace(guessing_share=1.0)  # such a drafter guesses in every round
    return hit_rate, k


def _with_likely_drafter(request: ForecastRequest, hit_rate: HitRate, notes: list[str]) -> ForecastRequest:
    """A log doesn't name its drafter, but only a lookup leaves most rounds without a guess."""
    is_logs = request.log or request.hit_rate  # the window gives a log as its hit rate
    if not is_logs or request.drafter or request.draft_model or hit_rate.guessing_share >= _FEW_ROUNDS:
        return request
    notes.append("Most rounds made no guess, so the drafter is taken to be a lookup, which has no weights.")
    return replace(request, drafter="lookup")


def _at_temperature(hit_rate: HitRate, request: ForecastRequest, notes: list[str]) -> HitRate:
    if request.temperature is None:
        return hit_rate
    taken_at = 0.0
    drawn = False
    if request.frame and not (request.hit_rate or request.log):
        header = request.frame.trace.header
        kind = run_kind(header)
        rule = RULES.get(header.settings.rule)
        taken_at = 0.0 if "temperature" in header.lacks else header.settings.temperature
        drawn = bool(kind and kind.weights and rule and not rule.picks_guesses)
    if taken_at != request.temperature:
        notes.append(
            f"The hit rate is taken to be from temperature {taken_at:g}, and was moved to {request.temperature:g} "
            "as SmolLM2's measured one moves."
        )
    return at_temperature(hit_rate, taken_at, request.temperature, drawn)


def _usual_context(frame: Frame | None, notes: list[str]) -> int:
    if frame is None:
        return USUAL_CONTEXT
    if "prompt" in frame.trace.lacks:
        notes.append(f"The run doesn't tell its prompt's length, so it is taken as {USUAL_CONTEXT} tokens.")
        return min(MOST_CONTEXT, USUAL_CONTEXT + frame.judged_totals.counted_tokens)
    return min(MOST_CONTEXT, run_context(frame))


def _hardware(name: str, monitor: Monitor) -> Hardware:
    if name.strip() and not is_this_machine(name):
        return hardware_named(name)

    def measure() -> Hardware:
        monitor.report("Finding this machine's rates")
        return monitor.wait_for(this_machine, THIS_MACHINE)

    return once(THIS_MACHINE, monitor, measure)


def _modelled(request: ForecastRequest, users: int, context: int, notes: list[str], monitor: Monitor) -> Costs:
    pair = choose_pair(request, notes, monitor)
    hardware = _hardware(request.hardware, monitor)
    room = Room(hardware.usable_bytes, users, context)
    is_stated = request.quantization or ":" in request.target or is_gguf_name(request.target)
    if request.target and not is_stated and (quantization := room.usual_quantization(pair)):
        notes.append(f"No quantization was named, so this is for {quantization}: there is no room in F16.")
        pair = choose_pair(replace(request, quantization=quantization), [], monitor)
    notes += room.notes(pair)
    is_recurrent = sum(each.layers for each in pair.target.attention) < pair.target.layers
    if is_recurrent and pair.drafter:
        notes.append(
            "This target has recurrent layers, which can't simply drop a rejected guess. With a draft model, "
            "llama.cpp has been measured at as little as half of such a forecast."
        )
    return modelled_costs(pair.target, pair.drafter, hardware)._replace(block=pair.block)


def _costs(request: ForecastRequest, users: int, context: int, notes: list[str], monitor: Monitor) -> Costs:
    if request.llama_server:
        from draftscope.app.forecasting.engine_costs import engine_costs  # its HTTP client is slow to import

        return engine_costs(request, context, notes, monitor)
    if request.frame and not (request.hardware or _names_models(request)):
        header = request.frame.trace.header
        if costs := run_costs(request.frame, run_shapes(header, monitor)):
            if is_gguf(header.target) and not on_llama_cpp(header.target):
                notes.append(
                    "This doesn't hold for llama-server, Ollama or LM Studio, whose kernels have other costs. "
                    "For them, forecast a run with --backend llama.cpp, or give --llama-server."
                )
            return costs
        notes.append("The run didn't time its costs against plain decoding, so they are modelled for this machine.")
    return _modelled(request, users, context, notes, monitor)


def _k(request: ForecastRequest, own: int | None, costs: Costs) -> int | None:
    most = costs.block - 1 if costs.block else MOST_K
    if request.given_k and request.given_k > most:
        raise BadInputError(f"This drafter's block holds {most} guesses, so k can't be {request.given_k}.")
    return request.given_k or (min(own, most) if own and request.k is None else None)


def resolve(request: ForecastRequest, monitor: Monitor) -> Resolved:
    check_request(request)
    request = _without_the_runs_own(request)
    notes: list[str] = []
    hit_rate, own_k = _hit_rate(request, notes)
    request = _with_likely_drafter(request, hit_rate, notes)
    hit_rate = _at_temperature(hit_rate, request, notes)
    users = request.users or 1
    context = request.context or _usual_context(request.frame, notes)
    costs = _costs(request, users, context, notes, monitor)
    target = costs.target.shape
    if 0 < target.most_context < context:
        notes.append(f"{target.name} was made for contexts of up to {target.most_context:,} tokens.")
    return Resolved(Scenario(hit_rate, costs, users, context, _k(request, own_k, costs)), notes)


def is_quick(request: ForecastRequest) -> bool:
    """Whether `resolve` would answer, or refuse, without the network, a timing or a slow file."""
    stopped = Monitor()
    stopped.cancelled.set()
    try:
        resolve(request, stopped)
    except Cancelled:
        return False
    except DraftscopeError:
        pass
    return True
