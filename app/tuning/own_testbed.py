"""Measures everything with Draftscope's own decoder."""

import statistics
import time
from collections.abc import Iterator, Sequence
from itertools import repeat

import torch
from msgspec.structs import replace

from draftscope.app.decoding.depth import Budget, FixedDepth
from draftscope.app.decoding.model import Model
from draftscope.app.decoding.protocols import Target
from draftscope.app.drafters.kind import taps_of
from draftscope.app.drafters.registry import DRAFTERS, kind_named
from draftscope.app.engine.assembly import Loaded, assemble
from draftscope.app.engine.choosing import drafter_for
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.errors import BadInputError
from draftscope.app.measuring.costs import filler, pass_seconds
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning import flags
from draftscope.app.tuning.drafts import draft_models
from draftscope.app.tuning.flags import Traits
from draftscope.app.tuning.own_run import SteppedRun, UntilWrong
from draftscope.app.tuning.results import LOOKUP, MODEL, DraftConfig, DraftSource, Flags, TuneRequest
from draftscope.app.tuning.simulation import (
    GUESS_COUNTS,
    MATCH_LENGTHS,
    WIDTHS,
    Chain,
    PassTimes,
    Sample,
    Survey,
    chains_along,
    continued,
    ngram_survey,
    predicted_speed_up,
    right_guesses,
)
from draftscope.app.tuning.testbed import Pair, Testbed, TimedRun, measured_widths

_CHUNK = 32  # tokens that a draft model scores at once
_HEAD_DEPTH = 7  # a head is asked at every place, so its depth is what costs
_TIMED_DEPTHS = (1, 5) * 4
_NETWORK_INPUTS = ("tokens", "hidden states", "layers")  # only a network has a distribution to draw a guess from


class OwnTestbed(Testbed):
    def __init__(self, engine: Engine, plan: TuneRequest, monitor: Monitor) -> None:
        super().__init__()
        self._engine = engine
        self._plan = plan
        self._monitor = monitor
        self._settings = replace(plan.settings, branches=1)
        self._sampled = not plan.greedy
        self._traits: dict[DraftSource, Traits] = {}  # noted while the weights are loaded
        self.takes_thresholds = not self._sampled  # keeping back a drawn guess would change what is sampled
        self.name = f"Draftscope on {self._target().machine}"

    def _target(self) -> Model:
        return self._engine.load_target(resolve(self._settings.without_guesses(), self._monitor), self._monitor)

    def _check_time(self) -> None:
        self._monitor.raise_if_cancelled()

    def _load(self, settings: Settings, source: DraftSource | None) -> Loaded:
        own = {"drafter": source.drafter, "draft_model": source.draft_model, "branches": 1} if source else None
        plan = resolve(settings.with_values(own) if own else settings.without_guesses(), self._monitor)
        loaded = self._engine.load(plan, self._monitor)
        if source:
            self._traits[source] = Traits(
                rejection_sampling=self._sampled and plan.drafter.reads in _NETWORK_INPUTS,
                trained_head=loaded.weights is not None and not loaded.weights.portable,
                vocabulary_difference=abs(loaded.target.vocabulary_size - loaded.models[-1].vocabulary_size),
            )
        return loaded

    @torch.inference_mode()
    def open(self) -> list[DraftSource]:
        kinds = [kind for kind in DRAFTERS.values() if not kind.reference and kind.name not in (MODEL, LOOKUP)]
        drafts = [self._source(name) for name in draft_models(self._plan)]
        only = self._plan.only_drafter
        if drafts and not self._plan.find_drafts:
            kinds = [kind for kind in kinds if kind.name != drafts[0].drafter]  # theirs, in place of a bundled one
            only = drafts[0].drafter if only == MODEL else only
        sources = [DraftSource(LOOKUP), *drafts[:1], *(DraftSource(kind.name) for kind in kinds), *drafts[1:]]
        return [source for source in sources if only in ("", source.drafter) and self._fits(source)]

    def _source(self, draft_model: str) -> DraftSource:
        """With the drafter that its config asks for, unless the user has named both."""
        if not self._plan.find_drafts and kind_named(self._plan.only_drafter).recognizes:
            return DraftSource(self._plan.only_drafter, draft_model)
        if self._plan.find_drafts:
            return DraftSource(drafter_for(draft_model) or MODEL, draft_model)
        settings = replace(self._settings, drafter=MODEL, draft_model=draft_model)
        return DraftSource(resolve(settings, self._monitor).drafter.name, draft_model)

    def _fits(self, source: DraftSource) -> bool:
        if source.draft_model and self._plan.find_drafts:
            return True  # its files have been compared already
        try:
            self._load(self._settings, source)
        except BadInputError:
            if source.draft_model or self._plan.only_drafter:
                raise
            return False
        return True

    @torch.inference_mode()
    def widths(self, seconds: float) -> PassTimes:
        target = self._target()
        widths = [width for width in WIDTHS if width <= max(2, target.context // 2)]
        cached: Target | None = None

        def time_pass(width: int) -> float:
            nonlocal cached
            self._check_time()
            if cached is None or cached.cache_length + width >= target.context:
                cached = target.new_cache(max(widths))
                cached.prefill(filler(target, 2))
            return pass_seconds(target, cached, width)

        return measured_widths(time_pass, seconds, widths)

    def _start(self, settings: Settings, choice: DraftConfig | None) -> tuple[list[int], SteppedRun]:
        settings = replace(settings, k=choice.k, draft_p_min=choice.p_min) if choice else settings
        loaded = self._load(settings, choice.source if choice else None)
        prompt = loaded.target.encode_prompt(settings)
        return prompt, SteppedRun(assemble(loaded, self._monitor).decode(prompt, loaded.limits(prompt)))

    @torch.inference_mode()
    def sample(self, settings: Settings) -> Sample:
        prompt, run = self._start(settings, None)
        while run.advance():
            self._check_time()
        return Sample(prompt, run.output, run.prefill_s, run.seconds)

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
        kind = DRAFTERS[source.drafter]
        depth = GUESS_COUNTS[-1] if source.drafter == LOOKUP or kind.one_pass else _HEAD_DEPTH
        chains = []
        for sample in samples:
            if source.drafter == MODEL:
                chains.append(self._along(self._load(greedy, source).models[-1], sample))
            else:
                costly = kind.weights is not None
                own = [chain for chain, _ in self._proposals(greedy, source, sample, repeat(depth), costly)]
                chains.append([Chain((), 0), *(continued(own, depth) if costly and not kind.one_pass else own)])
            yield [Survey(source, list(chains), guess_s, PassTimes({GUESS_COUNTS[-1] + 1: round_s}))]

    def _along(self, draft: Model, sample: Sample) -> list[Chain]:
        """A draft model sees only tokens, so a few wide passes give its guess at every place."""
        text = [token if token < draft.vocabulary_size else 0 for token in (*sample.prompt, *sample.output)]
        start, end = len(sample.prompt), min(len(text) - 1, draft.context)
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
        if DRAFTERS[source.drafter].reads in ("hidden states", "layers"):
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

    @torch.inference_mode()
    def turn(self, settings: Settings, choices: Sequence[DraftConfig]) -> list[Pair]:
        """A round of each in turn. Only one draft model is loaded at a time, so each further one has its own heat."""
        drafts = [choice.source.draft_model for choice in choices]
        first = next(filter(None, drafts), "")
        pairs: dict[DraftConfig, Pair] = {}
        for draft in dict.fromkeys(each or first for each in drafts):
            heat = [choice for choice in choices if (choice.source.draft_model or first) == draft]
            runs = {choice: self._start(settings, choice)[1] for choice in [None, *heat]}
            running = list(runs.values())
            while running:
                self._check_time()
                if not (last := min(running, key=lambda run: len(run.output))).advance():
                    running.remove(last)
            timings = {choice: TimedRun(run.output, run.seconds) for choice, run in runs.items()}
            pairs |= {choice: Pair(timings[None], timings[choice]) for choice in heat}
        return [pairs[choice] for choice in choices]

    def flags(self, choice: DraftConfig | None, samples: Sequence[Sample], widths: PassTimes) -> list[Flags]:
        theirs = _with_match(choice, samples, widths) if choice and choice.source.drafter == LOOKUP else choice
        traits = self._traits[choice.source] if choice else Traits()
        others = [engine(theirs, traits) for engine in (flags.for_llama_cpp, flags.for_vllm, flags.for_lm_studio)]
        return [*others, flags.for_draftscope(choice, self._settings)]


def _with_match(choice: DraftConfig, samples: Sequence[Sample], widths: PassTimes) -> DraftConfig:
    """Other engines' lookup wants a match of one fixed length."""
    plain = replace(choice, p_min=0.0)
    lengths = [match for match in MATCH_LENGTHS if match <= choice.k] or [1]
    best = max(lengths, key=lambda match: predicted_speed_up(plain, ngram_survey(samples, match), widths))
    return replace(plain, match=best)


def _line_through(times: dict[int, list[float]]) -> tuple[float, float]:
    """The seconds for each guess and for each round. A block drafter's are nearly all of the second kind."""
    medians = {guesses: statistics.median(seconds) for guesses, seconds in times.items() if guesses}
    if not medians:
        return 0.0, 0.0
    few, many = min(medians), max(medians)
    each = max(0.0, (medians[many] - medians[few]) / (many - few)) if many > few else medians[few] / few
    return each, max(0.0, medians[few] - each * few)
