"""Holds the loaded models, and turns a request into a stream of trace events."""

from collections.abc import Iterator

import torch
from msgspec import structs

from draftscope.app.analysis.fidelity import fidelity_notes
from draftscope.app.decoding.limits import Limits
from draftscope.app.decoding.model import EncodedPrompt, Model, ModelSpec, Vocabulary
from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.kind import Weights
from draftscope.app.engine.assembly import Decoder, Loaded, assemble
from draftscope.app.engine.branch import Branch
from draftscope.app.engine.chat import RunCaches
from draftscope.app.engine.first_run import compile_for
from draftscope.app.engine.plain_run import PlainRun
from draftscope.app.engine.plan import Plan, resolve
from draftscope.app.engine.prerequisites import check_before_download, check_software
from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError, Cancelled, describe
from draftscope.app.measuring.costs import measure_widths
from draftscope.app.models.registry import is_local
from draftscope.app.models.store import ModelStore, Role
from draftscope.app.progress import Monitor, Stage
from draftscope.app.settings.effects import idle_setting_notes
from draftscope.app.settings.presets import bundled_draft_for
from draftscope.app.settings.schema import MAX_K, Settings, check_prompt
from draftscope.app.trace import events
from draftscope.app.trace.events import Event, Header, ModelInfo
from draftscope.app.trace.headers import new_signature
from draftscope.app.trace.metrics import baseline_of
from draftscope.app.trace.pieces import TokenTable
from draftscope.app.trace.trace import Trace

_WARM_UP_TOKENS = 3


class Engine:
    """Runs requests, and keeps their models loaded between them."""

    def __init__(self) -> None:
        self.models = ModelStore()
        self._warm: ModelSpec | None = None
        self._future: tuple[object, list[int]] = (None, [])

    def trace(self, request: Request, monitor: Monitor) -> Trace:
        return Trace.of(self.run(request, monitor))

    def _load_model(self, role: Role, spec: ModelSpec, plan: Plan, monitor: Monitor) -> Model:
        if not self.models.holds(role, spec):
            if is_local(spec.name):
                check_software(plan)
            else:
                check_before_download(plan, monitor)
            compile_for(plan.settings, monitor)
        return self.models.load(role, spec, monitor)

    def load_target(self, plan: Plan, monitor: Monitor) -> Model:
        return self._load_model("target", plan.target, plan, monitor)

    def load_draft(self, plan: Plan, monitor: Monitor) -> Model:
        assert plan.draft
        return self._load_model("draft", plan.draft, plan, monitor)

    def load(self, plan: Plan, monitor: Monitor) -> Loaded:
        """Refuses a drafter that doesn't fit its target."""
        target = self.load_target(plan, monitor)
        weights: Weights | None = None
        if plan.draft:
            weights = self.load_draft(plan, monitor)
            check_same_tokens(target.vocabulary, weights.vocabulary)
        elif plan.head:
            weights = self.models.load_head(plan.head, monitor)
        loaded = Loaded(plan, target, weights)
        if plan.settings.branches > 1:
            for model in loaded.models:
                model.check_takes_trees()
        return loaded

    @torch.inference_mode()
    def run(self, request: Request, monitor: Monitor, plan: Plan | None = None) -> Iterator[Event]:
        """Yields the run's events. Once the header is out, they always reach an End, even if it then raises.

        `plan` is the request's, from a caller that has resolved it already.
        """
        check_prompt(request.settings)
        plan = plan or resolve(request.settings, monitor)
        caches = RunCaches(self.models, request.chat is not None, lambda: monitor.report("Prefilling the prompt"))
        try:
            yield from self._run(request, plan, caches, monitor)
        finally:
            caches.give_back()

    def _run(self, request: Request, plan: Plan, caches: RunCaches, monitor: Monitor) -> Iterator[Event]:
        settings = plan.settings
        branch = request.branch
        target = self.load_target(plan, monitor)
        if branch:
            branch.check(target.vocabulary_size)
        encoded = EncodedPrompt(branch.prompt_ids, branch.thinking) if branch else target.encode_prompt(settings)
        prompt = encoded.ids
        loaded = self.load(plan, monitor)
        self._warm_up(loaded, monitor)
        decoder = self._assemble(loaded, prompt, request, caches, monitor)
        stream = _decode(decoder, prompt, branch)
        races = request.baseline and (settings.speculates or branch is not None)
        plain = _plain_run(loaded, prompt, caches, monitor) if races else None
        widths = None
        if request.widths or (settings.speculates and settings.k == "auto"):
            widths = events.Widths(measure_widths(target, monitor, request.widths).relative)

        table = TokenTable(target.vocabulary.piece, target.vocabulary.special)
        trace = Trace(_header(request, decoder, encoded))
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
        reason = loaded.limits(prompt).stop([*prompt, *trace.tokens])
        yield from recorded(events.End(reason or "length", target.vocabulary.decode(trace.tokens)))

        while plain and plain.step() is not None:
            if request.skip_baseline and request.skip_baseline.is_set():
                return
            monitor.report("Plain decoding is catching up", min(1.0, plain.passes / len(trace.tokens)))
        if request.baseline:
            yield from recorded(plain.baseline() if plain else baseline_of(trace.events))

    def _assemble(
        self, loaded: Loaded, prompt: list[int], request: Request, caches: RunCaches, monitor: Monitor
    ) -> Decoder:
        """Sets everything up at once, so that a refusal comes before any event."""
        branch = request.branch
        typed = loaded.target.vocabulary.encode(branch.guess) if branch else []
        if len(typed) > MAX_K:
            raise BadInputError(f"The guess has {len(typed)} tokens, and the limit is {MAX_K}.")
        future = self._plain_output(loaded, prompt, caches, monitor) if loaded.plan.drafter.reads == "future" else []
        text = [*prompt, *future]
        decoder = assemble(loaded, monitor, open_cache=caches.open, plain_text=text, typed=typed, memory=request.memory)
        if branch:
            branch.check_rule(loaded.plan.rule.name, decoder.judging.own_rule)
        return decoder

    def _plain_output(self, loaded: Loaded, prompt: list[int], caches: RunCaches, monitor: Monitor) -> list[int]:
        """Plain decoding's tokens. The latest are kept, because experiments ask once for each variant."""
        settings = loaded.plan.settings
        key = (loaded.target.spec, prompt, settings.max_new_tokens, settings.repetition_penalty)
        if self._future[0] != key:
            plain = _plain_run(loaded, prompt, caches, monitor)
            while plain.step() is not None:
                monitor.report("Learning the future from a plain run", plain.passes / settings.max_new_tokens)
            self._future = (key, plain.baseline().token_ids)
        return self._future[1]

    def _warm_up(self, loaded: Loaded, monitor: Monitor) -> None:
        """Keeps first-use costs out of every timing."""
        target = loaded.target
        if self._warm != target.spec:
            monitor.report("Warming up")
            limits = Limits(frozenset(), 1 + _WARM_UP_TOKENS, target.context)
            list(assemble(loaded.without_guesses(), monitor, sampler=Sampler(Settings())).decode([0], limits))
            self._warm = target.spec


def check_same_tokens(target: Vocabulary, draft: Vocabulary) -> None:
    if difference := target.difference(draft):
        fitting = bundled_draft_for(target.name)
        advice = f"{fitting} fits this target." if fitting else "Choose a draft of the same family, or `lookup`."
        raise BadInputError(f"{target.name} and {draft.name} have different tokenizers: {difference}. {advice}")


def _decode(decoder: Decoder, prompt: list[int], branch: Branch | None) -> Iterator[Event]:
    limits = decoder.loaded.limits(prompt)
    if branch is None:
        return decoder.decode(prompt, limits)
    *text, first = [*prompt, *branch.tokens]
    return branch.joined(decoder.decode(text, limits, first))


def _plain_run(loaded: Loaded, prompt: list[int], caches: RunCaches, monitor: Monitor) -> PlainRun:
    decoder = assemble(loaded.without_guesses(), monitor, open_cache=lambda _, *cache: caches.open("plain", *cache))
    return PlainRun(decoder.decode(prompt, loaded.limits(prompt)))


def _header(request: Request, decoder: Decoder, prompt: EncodedPrompt) -> Header:
    loaded = decoder.loaded
    plan = loaded.plan
    target = loaded.target
    drafter = loaded.weights.info if loaded.weights else ModelInfo(plan.drafter.label, notes=decoder.drafter.notes)
    backend_notes = dict.fromkeys(filter(None, (plan.target_note, plan.draft_note)))
    notes = (*backend_notes, *prompt.notes, *idle_setting_notes(plan.settings), *target.info.notes)
    header = Header(
        *new_signature(),
        machine=target.machine,
        settings=plan.settings,
        target=structs.replace(target.info, notes=notes),
        drafter=drafter,
        vocabulary_size=target.vocabulary_size,
        prompt_ids=prompt.ids,
        parent=request.branch.parent if request.branch else None,
        title=request.title,
        chat=request.chat,
        thinking=prompt.thinking,
        own_rule=decoder.judging.own_rule,
    )
    return structs.replace(header, drafter=structs.replace(drafter, notes=(*drafter.notes, *fidelity_notes(header))))
