"""Measures everything with Draftscope's own decoder."""

import dataclasses
import statistics
import time
from collections.abc import Container, Iterator, Sequence
from itertools import repeat

import torch
from msgspec.structs import replace

from draftscope.app import VERSION
from draftscope.app.analysis.kernel_names import is_gguf, kernels_in_words
from draftscope.app.analysis.width_costs import WidthCosts
from draftscope.app.decoding.depth import Budget, FixedDepth
from draftscope.app.decoding.model import Model
from draftscope.app.decoding.nodes import Node
from draftscope.app.drafters.kind import taps_of
from draftscope.app.drafters.registry import DRAFTERS, kind_named
from draftscope.app.engine.assembly import Loaded, assemble
from draftscope.app.engine.choosing import drafter_for
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError
from draftscope.app.measuring.passes import pass_timer
from draftscope.app.measuring.turns import take_turns
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Event
from draftscope.app.trace.trace import Trace
from draftscope.app.tuning import flags
from draftscope.app.tuning.drafts import draft_models
from draftscope.app.tuning.flags import Traits
from draftscope.app.tuning.results import LOOKUP, MODEL, DraftConfig, DraftSource, Flags, TuneRequest
from draftscope.app.tuning.simulation import (
    GUESS_COUNTS,
    HEAD_DEPTH,
    MATCH_LENGTHS,
    WIDTHS,
    Chain,
    Sample,
    Survey,
    chains_along,
    continued,
    ngram_survey,
    predicted_speed_up,
    right_guesses,
)
from draftscope.app.tuning.testbed import Batch, Pair, Testbed, TimedRun, widths_within

_CHUNK = 32  # tokens that a draft model scores at once
_TIMED_DEPTHS = (1, 5) * 4


class UntilWrong(Budget):
    """A budget that ends a chain at its first wrong guess, since nothing after that can be accepted."""

    def __init__(self, k: int, room: int, end_tokens: Container[int], future: Sequence[int]) -> None:
        super().__init__(FixedDepth(k), room, end_tokens)
        self._future = list(future[:k])

    def allows(self, chain: Sequence[Node], upcoming: float | None = None) -> bool:
        return [node.token for node in chain] == self._future[: len(chain)] and super().allows(chain, upcoming)


class OwnTestbed(Testbed):
    """Draftscope's own decoder, making the runs that `draftscope run` makes."""

    def __init__(self, engine: Engine, request: TuneRequest, monitor: Monitor) -> None:
        super().__init__()
        self._engine = engine
        self._request = request
        self._monitor = monitor
        self._settings = replace(request.timed_settings, branches=1)
        self._sampled = not request.greedy
        self._traits: dict[DraftSource, Traits] = {}  # noted while the weights are loaded
        self.takes_thresholds = not self._sampled  # keeping back a drawn guess would change what is sampled
        target = self._target()
        kernels = kernels_in_words(target.info.kernel)
        self.engine = f"Draftscope {VERSION}, on {kernels}"
        self.machine = target.machine
        self.name = f"{kernels} on {self.machine}"
        self.caveat = flags.kernels_caveat(target.info) if is_gguf(target.info) else ""

    def _target(self) -> Model:
        return self._engine.load_target(resolve(self._settings.without_guesses(), self._monitor), self._monitor)

    def _check_time(self) -> None:
        self._monitor.raise_if_cancelled()

    def _load(self, settings: Settings, source: DraftSource | None) -> Loaded:
        plan = resolve(source.applied_to(settings) if source else settings.without_guesses(), self._monitor)
        loaded = self._engine.load(plan, self._monitor)
        if source:
            self._traits[source] = Traits(
                rejection_sampling=self._sampled and loaded.weights is not None,  # only a network has odds to draw from
                trained_head=loaded.weights is not None and not loaded.weights.portable,
                vocabulary_difference=abs(loaded.target.vocabulary_size - loaded.models[-1].vocabulary_size),
            )
        return loaded

    @torch.inference_mode()
    def open(self) -> list[DraftSource]:
        measurable = (kind for kind in DRAFTERS.values() if not (kind.reference or kind.remembers))
        kinds = [kind for kind in measurable if kind.name not in (MODEL, LOOKUP)]
        drafts = [self._source(name) for name in draft_models(self._request)]
        only = self._request.only_drafter
        if drafts and not self._request.find_drafts:
            kinds = [kind for kind in kinds if kind.name != drafts[0].drafter]  # theirs, in place of a bundled one
            only = drafts[0].drafter if only == MODEL else only
        sources = [DraftSource(LOOKUP), *drafts[:1], *(DraftSource(kind.name) for kind in kinds), *drafts[1:]]
        return [source for source in sources if only in ("", source.drafter) and self._fits(source)]

    def _source(self, draft_model: str) -> DraftSource:
        """A draft model with the drafter that its config asks for, unless the user has named both."""
        if not self._request.find_drafts and kind_named(self._request.only_drafter).recognizes:
            return DraftSource(self._request.only_drafter, draft_model)
        if self._request.find_drafts:
            return DraftSource(drafter_for(draft_model) or MODEL, draft_model)
        settings = replace(self._settings, drafter=MODEL, draft_model=draft_model)
        return DraftSource(resolve(settings, self._monitor).drafter.name, draft_model)

    def _fits(self, source: DraftSource) -> bool:
        if source.draft_model and self._request.find_drafts:
            return True  # its files have been compared already
        try:
            self._load(self._settings, source)
        except BadInputError:
            if source.draft_model or self._request.only_drafter:
                raise
            return False
        return True

    def prompt_tokens(self, settings: Settings) -> int:
        return len(self._target().encode_prompt(settings).ids)

    def widths(self, seconds: float) -> WidthCosts:
        target = self._target()
        widths = [width for width in WIDTHS if width <= max(2, target.context // 2)]
        return widths_within(seconds, pass_timer(target, max(widths)), self._monitor, widths)

    def _run(self, settings: Settings, choice: DraftConfig | None) -> Iterator[Event]:
        """A real run. Only its loading is reported, since the search tells what it is for."""
        loaded = self._load(choice.applied_to(settings), choice.source) if choice else self._load(settings, None)
        silent = dataclasses.replace(self._monitor, listener=lambda progress: None)
        return self._engine.run(Request(loaded.plan.settings), silent, loaded.plan)

    def sample(self, batch: Batch) -> list[Sample]:
        [settings] = batch
        trace = Trace.of(self._run(settings, None))
        assert trace.prefill is not None
        self._note_once(trace.header.target.notes)
        return [Sample(trace.header.prompt_ids, trace.tokens, trace.prefill.seconds, trace.totals[-1].seconds)]

    @torch.inference_mode()
    def survey(self, source: DraftSource, samples: Sequence[Sample]) -> Iterator[list[Survey]]:
        greedy = replace(self._settings, temperature=0.0)
        times: dict[int, list[float]] = {}
        if source.drafter != LOOKUP:
            first = max(samples[:3], key=lambda each: len(each.output))
            timed = first._replace(output=first.output[: len(_TIMED_DEPTHS) + 1])
            for chain, seconds in self._proposals(greedy, source, timed, iter(_TIMED_DEPTHS)):
                times.setdefault(len(chain.confidences), []).append(seconds)
        guess_s, round_s = _line_through(times)
        kind = source.kind
        depth = GUESS_COUNTS[-1] if source.drafter == LOOKUP or kind.one_pass else HEAD_DEPTH
        chains = []
        for sample in samples:
            if source.drafter == MODEL:
                chains.append(self._along(self._load(greedy, source).models[-1], sample))
            else:
                costly = kind.weights is not None
                own = [chain for chain, _ in self._proposals(greedy, source, sample, repeat(depth), costly)]
                chains.append([Chain((), 0), *(continued(own, depth) if costly and not kind.one_pass else own)])
            yield [Survey(source, list(chains), guess_s, WidthCosts({GUESS_COUNTS[-1] + 1: round_s}))]

    def _along(self, draft: Model, sample: Sample) -> list[Chain]:
        """A draft model's chains at every place. It sees only tokens, so a few wide passes give them all."""
        text = [token if token < draft.vocabulary_size else 0 for token in (*sample.prompt, *sample.output)]
        start = len(sample.prompt)
        end = min(len(text) - 1, draft.context)
        if start > draft.context:
            return [Chain((), 0)] * len(sample.output)
        cached = draft.new_cache(_CHUNK, self._check_time)
        best = [cached.prefill(text[:start])[0].float().softmax(-1).max(-1)]
        for place in range(start, end, _CHUNK):
            self._check_time()
            chunk = text[place : min(end, place + _CHUNK)]
            best.append(cached.forward(chunk, range(-1, len(chunk) - 1))[0].float().softmax(-1).max(-1))
            cached.commit(range(len(chunk)))
        guesses = [token for each in best for token in each.indices.tolist()]
        hits = [guess == token for guess, token in zip(guesses, sample.output, strict=False)]
        chains = chains_along(hits, [chance for each in best for chance in each.values.tolist()])
        return chains + [Chain((), 0)] * (len(sample.output) - len(chains))

    def _proposals(
        self, settings: Settings, source: DraftSource, sample: Sample, depths: Iterator[int], until_wrong: bool = False
    ) -> Iterator[tuple[Chain, float]]:
        """Asks the drafter before each token but the first, and then tells it the real one."""
        loaded = self._load(replace(settings, k=0), source)
        target = loaded.target
        drafter = assemble(loaded, self._monitor).drafter
        text = [*sample.prompt, *sample.output]
        start = len(sample.prompt) + 1
        if loaded.plan.head:
            hidden = target.new_cache(0, self._check_time, taps_of(loaded.weights)).prefill(text[:-1])[1]
        else:
            hidden = torch.empty(len(text) - 1, 0)
        drafter.start(text[:start], hidden[: start - 1])
        for place, depth in zip(range(start, len(text)), depths, strict=False):
            self._check_time()
            limits = (target.context - place - 1, target.end_tokens)
            budget = UntilWrong(depth, *limits, text[place:]) if until_wrong else Budget(FixedDepth(depth), *limits)
            began = time.perf_counter()
            chain = drafter.propose(text[:place], budget)
            seconds = time.perf_counter() - began
            hits = right_guesses([node.token for node in chain], text[place:])
            yield Chain([node.confidence for node in chain], hits), seconds
            drafter.commit(text[: place + 1], hidden[place - 1 : place])

    def turn(self, batch: Batch, choices: Sequence[DraftConfig]) -> list[list[Pair]]:
        """Runs a round of each in turn.

        Only one draft model is loaded at a time, so further ones are timed separately.
        """
        [settings] = batch
        first = next((choice.source.draft_model for choice in choices if choice.source.draft_model), "")
        by_draft: dict[str, list[DraftConfig]] = {}
        for choice in choices:
            by_draft.setdefault(choice.source.draft_model or first, []).append(choice)
        pairs: dict[DraftConfig, Pair] = {}
        for together in by_draft.values():
            plain, *others = map(_timed, take_turns([self._run(settings, each) for each in [None, *together]]))
            pairs |= {choice: Pair(plain, timed) for choice, timed in zip(together, others, strict=True)}
        return [[pairs[choice]] for choice in choices]

    def flags(self, choice: DraftConfig | None, samples: Sequence[Sample], widths: WidthCosts) -> list[Flags]:
        theirs = _with_match(choice, samples, widths) if choice and choice.source.drafter == LOOKUP else choice
        traits = self._traits[choice.source] if choice else Traits()
        others = [engine(theirs, traits) for engine in (flags.for_llama_cpp, flags.for_vllm, flags.for_lm_studio)]
        target = self._target()
        own = flags.for_draftscope(choice, self._settings, target.spec.backend if is_gguf(target.info) else "")
        return [*(flags.from_other_kernels(each, target.info) for each in others), own]


def _timed(trace: Trace) -> TimedRun:
    assert trace.prefill is not None
    return TimedRun.alone(trace.tokens, trace.prefill.seconds, trace.totals[-1].seconds)


def _with_match(choice: DraftConfig, samples: Sequence[Sample], widths: WidthCosts) -> DraftConfig:
    """The choice for other engines' lookup, which wants a match of one fixed length."""
    plain = replace(choice, p_min=0.0)
    lengths = [match for match in MATCH_LENGTHS if match <= choice.k] or [1]
    best = max(lengths, key=lambda match: predicted_speed_up(plain, ngram_survey(samples, match), widths))
    return replace(plain, match=best)


def _line_through(times: dict[int, list[float]]) -> tuple[float, float]:
    """The seconds for each guess and for each round. A block drafter's are nearly all of the second kind."""
    medians = {guesses: statistics.median(seconds) for guesses, seconds in times.items() if guesses}
    if not medians:
        return 0.0, 0.0
    few = min(medians)
    many = max(medians)
    each = max(0.0, (medians[many] - medians[few]) / (many - few)) if many > few else medians[few] / few
    return each, max(0.0, medians[few] - each * few)
