"""The one builder: from a plan and its loaded models to a round loop that is ready to run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from draftscope.app.decoding.automatic import AutoDepth
from draftscope.app.decoding.depth import FixedDepth
from draftscope.app.decoding.limits import Limits
from draftscope.app.decoding.loop import decode
from draftscope.app.decoding.model import Model
from draftscope.app.decoding.protocols import Drafter, Target
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.kind import RunContext, Weights
from draftscope.app.drafters.remembered import Memory
from draftscope.app.drafters.typed import TypedDrafter
from draftscope.app.engine.plan import Plan
from draftscope.app.engine.threads import on_one_thread
from draftscope.app.measuring.costs import measure_costs
from draftscope.app.progress import Monitor
from draftscope.app.rules.rule import Judging, Mechanism
from draftscope.app.settings.schema import MAX_K
from draftscope.app.trace.events import Event

Purpose = Literal["target", "draft"]
OpenCache = Callable[[Purpose, Model, int, tuple[int, ...]], Target]  # also given the rollback and the taps


@dataclass(frozen=True)
class Loaded:
    """A plan whose models are in memory."""

    plan: Plan
    target: Model
    weights: Weights | None = None  # the draft model or the head

    @property
    def models(self) -> list[Model]:
        return [self.target, self.weights] if isinstance(self.weights, Model) else [self.target]

    def without_guesses(self) -> "Loaded":
        return Loaded(self.plan.without_guesses(), self.target)

    def new_sampler(self) -> Sampler:
        rule = self.plan.rule
        return Sampler(self.plan.settings, rule.picks_guesses, shared_noise=rule.mechanism is Mechanism.SHARED_NOISE)

    def limits(self, prompt: Sequence[int]) -> Limits:
        return Limits(self.target.end_tokens, len(prompt) + self.plan.settings.max_new_tokens, self.target.context)


@dataclass(frozen=True)
class Decoder:
    """The parts of one run."""

    loaded: Loaded
    cache: Target
    drafter: Drafter
    sampler: Sampler
    depth: FixedDepth
    judging: Judging

    def decode(self, text: Sequence[int], limits: Limits, first_token: int | None = None) -> Iterator[Event]:
        judge = self.judging.judge
        stream = decode(text, self.cache, self.drafter, self.sampler, self.depth, limits, first_token, judge)
        return stream if any(model.uses_torch_threads for model in self.loaded.models) else on_one_thread(stream)


def _depth(loaded: Loaded, context: RunContext, monitor: Monitor) -> FixedDepth:
    plan = loaded.plan
    settings = plan.settings
    if not settings.speculates:
        return FixedDepth(0)
    if settings.k != "auto":
        return FixedDepth(settings.k, settings.draft_p_min)
    models_take_trees = not any(model.tree_unsupported_reason for model in loaded.models)
    branching = settings.branches == 0 and plan.drafter.grows_trees and plan.rule.takes_trees and models_take_trees
    return AutoDepth(measure_costs(context, monitor, branching), settings.greedy, branching)


def assemble(
    loaded: Loaded,
    monitor: Monitor,
    *,
    open_cache: OpenCache | None = None,
    sampler: Sampler | None = None,
    plain_text: Sequence[int] = (),
    typed: Sequence[int] = (),
    memory: Memory = (),
) -> Decoder:
    """Builds a run's decoder. By default it has empty KV caches and its own seeded draws.

    `plain_text` is for a drafter that reads the future, and `typed` stands in for the first round's guesses.
    """

    def empty_cache(purpose: Purpose, model: Model, rollback: int, taps: tuple[int, ...]) -> Target:
        return model.new_cache(rollback, monitor.raise_if_cancelled, taps)

    opened = open_cache or empty_cache
    plan = loaded.plan
    sampler = sampler or loaded.new_sampler()
    context = RunContext(plan.settings, loaded.target, sampler, loaded.weights, plain_text, monitor=monitor)
    depth = _depth(loaded, context, monitor)
    cache = opened("target", loaded.target, max(len(typed), depth.k), context.taps)
    own = replace(context, memory=memory, new_cache=lambda draft: opened("draft", draft, MAX_K, ()))
    drafter = plan.drafter.new_drafter(own)
    judging = plan.rule.build(plan.settings, monitor)
    return Decoder(loaded, cache, TypedDrafter(typed, drafter) if typed else drafter, sampler, depth, judging)
