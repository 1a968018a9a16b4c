"""Holds the loaded models, and turns a request into a stream of trace events."""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import torch
from msgspec import structs

from draftscope.app import VERSION
from draftscope.app.decoding.depth import FixedDepth
from draftscope.app.decoding.loop import Limits, decode
from draftscope.app.decoding.model import Model, ModelSpec
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.kind import RunContext, Weights
from draftscope.app.drafters.none import NoDrafter
from draftscope.app.drafters.registry import DRAFTERS, check_drafter
from draftscope.app.drafters.typed import TypedDrafter
from draftscope.app.engine.branch import Branch
from draftscope.app.engine.chat import RunCaches
from draftscope.app.engine.choosing import recognized
from draftscope.app.engine.costs import measure_widths, new_policy
from draftscope.app.engine.options import check_options
from draftscope.app.engine.plain_run import PlainRun
from draftscope.app.engine.request import Request
from draftscope.app.engine.threads import on_one_thread
from draftscope.app.errors import BadInputError, Cancelled, describe
from draftscope.app.models.backend import InChildProcess
from draftscope.app.models.pytorch import devices
from draftscope.app.models.store import ModelStore
from draftscope.app.progress import Monitor, Stage
from draftscope.app.settings.schema import MAX_K, Settings, check_prompt
from draftscope.app.trace import events
from draftscope.app.trace.events import Event, Header, ModelInfo
from draftscope.app.trace.metrics import baseline_of
from draftscope.app.trace.pieces import TokenTable
from draftscope.app.trace.trace import Trace

_WARM_UP_TOKENS = 3


class Engine:
    def __init__(self) -> None:
        self.models = ModelStore(check_drafter)
        self._warm: ModelSpec | None = None
        self._future: tuple[object, list[int]] = (None, [])

    def trace(self, request: Request, monitor: Monitor) -> Trace:
        return Trace.of(self.run(request, monitor))

    def release_freed_memory(self) -> None:
        """The allocator would keep what a stopped probe or load has freed, and the next would take as much again."""
        devices.release_freed_memory(torch.device("cpu"))

    def load_drafter(self, settings: Settings, monitor: Monitor) -> Weights | None:
        """For the target that is loaded. Refuses a drafter that doesn't fit it."""
        settings = recognized(settings, monitor)
        load = DRAFTERS[settings.drafter].load
        weights = load(self.models, settings, monitor) if load else None
        if settings.branches > 1:
            self.models.target.check_takes_trees()
        return weights

    @torch.inference_mode()
    def run(self, request: Request, monitor: Monitor) -> Iterator[Event]:
        """Once the header is out, the stream always reaches an End, even if it then raises."""
        caches = RunCaches(self.models, request.chat is not None, lambda: monitor.report("Reading the prompt"))
        try:
            yield from self._run(request, caches, monitor)
        finally:
            caches.give_back()

    def _run(self, request: Request, caches: RunCaches, monitor: Monitor) -> Iterator[Event]:
        settings = request.settings
        branch = request.branch
        check_options(settings)
        check_prompt(settings)
        target = self.models.load_target(settings, monitor)
        if branch:
            branch.check(target.vocabulary_size)
        prompt = branch.prompt_ids if branch else target.encode_prompt(settings)
        settings = recognized(settings, monitor)
        request = replace(request, settings=settings)
        weights = self.load_drafter(settings, monitor)
        self._warm_up(monitor)
        stream = self._decode(settings, weights, prompt, caches, monitor, branch)
        races = request.baseline and (settings.speculates or branch is not None)
        plain = self._plain_run(settings, prompt, caches, monitor) if races else None
        widths = None
        if request.widths or (settings.speculates and settings.k == "auto"):
            widths = events.Widths(measure_widths(target, monitor, request.widths))

        table = TokenTable(target.vocabulary.piece, target.vocabulary.special)
        trace = Trace(_header(request, target, weights, prompt))
        yield trace.header

        def recorded(event: Event) -> Iterator[Event]:
            for each in [*table.for_event(event), event]:
                trace.append(each)
                yield each

        for pieces in table.introduce(prompt):
            yield from recorded(pieces)
        if widths:
            yield from recorded(widths)
        try:
            for event in stream:
                if isinstance(event, events.Prefill) and branch is None:
                    event = structs.replace(event, reused=caches.reused("target"))
                yield from recorded(event)
                if isinstance(event, events.Prefill | events.Committed):
                    monitor.report("Decoding", len(trace.tokens) / settings.max_new_tokens, stage=Stage.DECODING)
                own_round = isinstance(event, events.Committed) and trace.whole_rounds > trace.inherited_rounds
                if plain and own_round and (seconds := plain.step()) is not None:
                    yield from recorded(events.Paired(seconds))
        except (Cancelled, Exception) as error:
            stop: events.Stop = "cancelled" if isinstance(error, Cancelled) else "error"
            yield events.End(stop, target.vocabulary.decode(trace.tokens), describe(error) if stop == "error" else "")
            raise
        reason = _limits(target, settings, prompt).stop([*prompt, *trace.tokens])
        yield from recorded(events.End(reason or "length", target.vocabulary.decode(trace.tokens)))

        while plain and plain.step() is not None:
            if request.skip_baseline and request.skip_baseline.is_set():
                return
            monitor.report("Plain decoding is catching up", min(1.0, plain.passes / len(trace.tokens)))
        if request.baseline:
            yield from recorded(plain.baseline() if plain else baseline_of(trace.events))

    def _decode(
        self,
        settings: Settings,
        weights: Weights | None,
        prompt: list[int],
        caches: RunCaches,
        monitor: Monitor,
        branch: Branch | None = None,
        purpose: str = "target",
    ) -> Iterator[Event]:
        """Sets everything up at once, so that a refusal comes before any event."""
        target = self.models.target
        sampler = Sampler(settings)
        kind = DRAFTERS[settings.drafter]
        typed = target.vocabulary.encode(branch.guess) if branch else []
        if len(typed) > MAX_K:
            raise BadInputError(f"The guess has {len(typed)} tokens, and the limit is {MAX_K}.")
        future = self._plain_output(settings, prompt, caches, monitor) if kind.reads == "future" else []
        context = RunContext(settings, target, sampler, weights, [*prompt, *future], monitor=monitor)
        depth = new_policy(context, monitor)
        cached = caches.open(purpose, target, max(len(typed), depth.k), context.taps)
        context = replace(context, new_cache=lambda draft: caches.open("draft", draft, MAX_K))
        drafter = kind.new_drafter(context)
        limits = _limits(target, settings, prompt)
        if branch is None:
            stream = decode(prompt, cached, drafter, sampler, depth, limits)
        else:
            *text, first = [*prompt, *branch.tokens]
            stream = branch.joined(decode(text, cached, TypedDrafter(typed, drafter), sampler, depth, limits, first))
        passes_in_torch = any(
            isinstance(each, Model) and not isinstance(each, InChildProcess) for each in (target, weights)
        )
        return stream if passes_in_torch else on_one_thread(stream)

    def _plain_run(self, settings: Settings, prompt: list[int], caches: RunCaches, monitor: Monitor) -> PlainRun:
        return PlainRun(self._decode(settings.without_guesses(), None, prompt, caches, monitor, purpose="plain"))

    def _plain_output(self, settings: Settings, prompt: list[int], caches: RunCaches, monitor: Monitor) -> list[int]:
        """The latest is kept, because experiments ask for it once for each variant."""
        key = (self.models.target.spec, prompt, settings.max_new_tokens, settings.repetition_penalty)
        if self._future[0] != key:
            plain = self._plain_run(settings, prompt, caches, monitor)
            while plain.step() is not None:
                monitor.report("Learning the future from a plain run", plain.passes / settings.max_new_tokens)
            self._future = (key, plain.baseline().token_ids)
        return self._future[1]

    def _warm_up(self, monitor: Monitor) -> None:
        """Keeps first-use costs out of every timing."""
        target = self.models.target
        if self._warm != target.spec:
            monitor.report("Warming up")
            limits = Limits(frozenset(), 1 + _WARM_UP_TOKENS, target.context)
            list(decode([0], target.new_cache(0), NoDrafter(), Sampler(Settings()), FixedDepth(0), limits))
            self._warm = target.spec


def _header(request: Request, target: Model, weights: Weights | None, prompt: list[int]) -> Header:
    return Header(
        events.FORMAT,
        events.FORMAT_VERSION,
        VERSION,
        run_id=uuid.uuid4().hex[:12],
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        machine=target.machine,
        settings=request.settings,
        target=target.info,
        drafter=weights.info if weights else ModelInfo(DRAFTERS[request.settings.drafter].label),
        vocabulary_size=target.vocabulary_size,
        prompt_ids=prompt,
        parent=request.branch.parent if request.branch else None,
        title=request.title,
        chat=request.chat,
    )


def _limits(target: Model, settings: Settings, prompt: list[int]) -> Limits:
    return Limits(target.end_tokens, len(prompt) + settings.max_new_tokens, target.context)
