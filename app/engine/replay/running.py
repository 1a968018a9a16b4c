"""Runs a replay in the round loop, and keeps of its events only what is true."""

import dataclasses
from collections.abc import Iterator, Sequence

import torch
from msgspec.structs import replace

from draftscope.app.decoding.sampling import Sampler
from draftscope.app.drafters.registry import kind_named
from draftscope.app.engine.assembly import Decoder, assemble
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import Plan
from draftscope.app.engine.replay.at_hand import drafters_at_hand
from draftscope.app.engine.replay.loading import load_replay
from draftscope.app.engine.replay.request import CHOICES, ReplayRequest, resolve_replay, told_guess_counts
from draftscope.app.engine.replay.stand_in import StandIn, StandInCache
from draftscope.app.engine.replay.text import KnownText
from draftscope.app.errors import BadInputError, Cancelled, DownloadNotAgreedError, describe
from draftscope.app.progress import Downloads, Monitor, Stage
from draftscope.app.settings.schema import DEFAULT_RULE, Settings
from draftscope.app.trace import events
from draftscope.app.trace.events import CacheLengths, Choice, Detail, Event, Header, ModelInfo, Output, Replayed
from draftscope.app.trace.headers import new_signature
from draftscope.app.trace.pieces import TokenTable
from draftscope.app.trace.trace import Trace

_NEVER_KNOWN: tuple[Detail, ...] = ("probabilities", "phase times", "times", "caches")
_NO_CACHES = CacheLengths(0, None)
_MOST_AT_HAND = 8
_LLAMA_CANDIDATES = 10
_LAST_ROUNDS = 4
_PICKING_RULE = "argmax"  # what matching a sampled text comes to
_SAMPLED = (
    "The text was sampled. Each guess is the drafter's likeliest token, and stands if the text has it, as in "
    "llama.cpp. An engine that draws its guesses can keep more."
)
_VARIES = (
    "The server made fewer guesses in some rounds, as a lookup or a threshold does. "
    "To follow a threshold, give it as the least confidence."
)
_BROKE_OFF = "The original broke off, so the replay ends there."


def _origin(header: Header) -> Replayed:
    return header.replayed or Replayed(header.run_id, on_server=bool(header.settings.server))


def _sampler(original: Header, settings: Settings) -> Sampler:
    """llama.cpp holds its threshold against a guess's share of the drafter's ten likeliest tokens."""
    if settings.draft_p_min and _origin(original).on_server:
        return Sampler(replace(settings, temperature=1.0, top_k=_LLAMA_CANDIDATES), picks_guesses=True)
    return Sampler(settings)


def _varies_guesses(original: Trace) -> bool:
    """Whether a server's rounds had fewer guesses than they might have. The last ones may just have lacked room."""
    return bool(original.header.settings.server) and len(told_guess_counts(original.rounds[:-_LAST_ROUNDS])) > 1


def _notes(original: Trace, text: KnownText, plan: Plan) -> tuple[str, ...]:
    whose = "the server's" if _origin(original.header).on_server else "those of the original run"
    notes = [f"This is a replay: these are our guesses, and not {whose}.", *text.notes]
    if not (original.header.settings.greedy or "temperature" in original.lacks):
        notes.append(_SAMPLED)
    if plan.drafter.weights and not plan.settings.draft_p_min and _varies_guesses(original):
        notes.append(_VARIES)
    if not original.finished:
        notes.append(_BROKE_OFF)
    return tuple(notes)


def _settings(recorded: Settings, drafting: Settings) -> Settings:
    """The original's prompt and sampling, which made the text, with the replay's drafter."""
    choices = {each.name: drafting.value(each) for each in CHOICES if each.name in Settings.__struct_fields__}
    rule = DEFAULT_RULE if recorded.greedy else _PICKING_RULE
    settings = replace(recorded, **choices, drafter_options=drafting.drafter_options)
    return replace(settings, target=recorded.target, server="", rule=rule, rule_file="")


def _header(original: Trace, text: KnownText, decoder: Decoder) -> Header:
    recorded = original.header
    loaded = decoder.loaded
    plan = loaded.plan
    stand_in = loaded.target
    assert isinstance(stand_in, StandIn)
    shape = stand_in.real.info if stand_in.real else recorded.target
    target = replace(stand_in.info, layers=shape.layers, parameters=shape.parameters, experts=shape.experts)
    drafter = loaded.weights.info if loaded.weights else ModelInfo(plan.drafter.label, notes=decoder.drafter.notes)
    unset = (detail for detail in recorded.lacks if detail in ("temperature", "seed"))
    return Header(
        *new_signature(),
        machine=loaded.models[-1].machine or "this machine",
        settings=_settings(recorded.settings, plan.settings),
        target=replace(target, notes=(*_notes(original, text, plan), *filter(None, [plan.draft_note]))),
        drafter=drafter,
        vocabulary_size=max(recorded.vocabulary_size, stand_in.vocabulary_size),
        prompt_ids=list(map(text.stored_id, text.prompt)),
        lacks=(*_NEVER_KNOWN, *text.lacks, *unset),
        thinking=recorded.thinking,
        replayed=_origin(recorded),
    )


class _Writer:
    """Takes the stand-in's certainty and all times out of the loop's events. The drafter's own q is real, and stays."""

    def __init__(self, original: Trace, text: KnownText, cache: StandInCache) -> None:
        self._original = original
        self._text = text
        self._cache = cache
        self._pieces: dict[int, bytes] = {}
        self._special: set[int] = set()
        self.table = TokenTable(self._pieces.__getitem__, self._special)

    def stored(self, token: int) -> int:
        if token == events.UNKNOWN_TOKEN:
            return token
        vocabulary = self._text.vocabulary
        stored = self._text.stored_id(token)
        # A draft model may lack tokens that were added to its target.
        is_lacking = token >= vocabulary.size
        self._pieces[stored] = self._original.pieces.get(token, b"") if is_lacking else vocabulary.piece(token)
        if token in (self._original.special if is_lacking else vocabulary.special):
            self._special.add(stored)
        return stored

    def _outputs(self) -> list[Output]:
        return [Output([self.stored(token)], [], 0) for token in self._cache.following]

    def _choice(self, choice: Choice | None) -> Choice | None:
        return choice and Choice(self.stored(choice.token), None)

    def _guess(self, guess: events.Guess) -> events.Guess:
        odds = guess.odds and replace(guess.odds, tokens=list(map(self.stored, guess.odds.tokens)))
        return replace(guess, token=self.stored(guess.token), odds=odds)

    def rewritten(self, event: Event) -> Event:
        match event:
            case events.Prefill():
                return events.Prefill(self._outputs()[0], self._choice(event.choice), 0, _NO_CACHES)
            case events.Drafted():
                return replace(event, guesses=list(map(self._guess, event.guesses)), seconds=0, caches=_NO_CACHES)
            case events.Verified():
                return events.Verified(self._outputs(), 0, _NO_CACHES)
            case events.Judged():
                verdicts = [events.Verdict(verdict.guess, verdict.accepted, None) for verdict in event.verdicts]
                return events.Judged(verdicts, self._choice(event.choice), 0)
        return events.Committed(0, _NO_CACHES)


def _end(original: Trace, text: KnownText) -> events.End:
    end = original.end
    stop = end.stop if end and end.stop not in events.UNFINISHED_STOPS else "length"
    return events.End(stop, text.vocabulary.decode(text.reply), reply=end.reply if end else None)


@torch.inference_mode()
def replay(engine: Engine, request: ReplayRequest, monitor: Monitor) -> Iterator[Event]:
    """Yields the replay's events. Once the header is out, they always reach an End, even if it then raises."""
    original = request.original
    plan = resolve_replay(request, monitor)
    text, loaded = load_replay(engine, request, plan, monitor)
    sampler = _sampler(original.header, plan.settings)
    decoder = assemble(loaded, monitor, sampler=sampler, plain_text=[*text.prompt, *text.reply], memory=request.memory)
    assert isinstance(decoder.cache, StandInCache)
    writer = _Writer(original, text, decoder.cache)
    yield _header(original, text, decoder)
    yield from writer.table.introduce(map(writer.stored, text.prompt))
    written = 0
    try:
        for event in map(writer.rewritten, decoder.decode(text.prompt, text.limits(original))):
            yield from writer.table.for_event(event)
            yield event
            if isinstance(event, events.Prefill | events.Committed):
                written = decoder.cache.cache_length + 1 - len(text.prompt)
                monitor.report("Replaying", written / len(text.reply), stage=Stage.DECODING)
    except (Cancelled, Exception) as error:
        stop: events.Stop = "cancelled" if isinstance(error, Cancelled) else "error"
        yield events.End(stop, text.vocabulary.decode(text.reply[:written]), describe(error) if stop == "error" else "")
        raise
    yield _end(original, text)


def replays_at_hand(
    engine: Engine, request: ReplayRequest, folders: Sequence[str], monitor: Monitor
) -> Iterator[Trace]:
    """A replay for each drafter on this machine that can guess this text. Nothing is downloaded."""
    monitor = dataclasses.replace(monitor, downloads=Downloads.NONE)
    monitor.report("Looking for drafters")
    found = 0
    refusal: Exception = BadInputError("No drafter on this machine can guess this text.")
    for settings in drafters_at_hand(request, folders, monitor):
        try:
            trace = Trace.of(replay(engine, dataclasses.replace(request, settings=settings), monitor))
        except (BadInputError, DownloadNotAgreedError) as error:
            refusal = error if kind_named(settings.drafter).reads == "text" else refusal
            continue
        yield trace
        found += 1
        if found == _MOST_AT_HAND:
            return
    if not found:
        raise refusal
