"""Measures everything on the user's own llama-server, started afresh for each candidate."""

import os
import time
from collections.abc import Iterator, Sequence

from msgspec import Struct

from draftscope.app.analysis.ngram_mod import NGRAM_MOD
from draftscope.app.analysis.width_costs import WidthCosts
from draftscope.app.drafters.kind import LLAMA_CPP
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.progress import Monitor
from draftscope.app.servers.chunks import Body
from draftscope.app.servers.launch import LaunchError
from draftscope.app.servers.llama_options import interfering_variables, without_interfering
from draftscope.app.servers.registry import SERVERS
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.measurements import processor_name
from draftscope.app.tuning import flags
from draftscope.app.tuning.arguments import without_secrets
from draftscope.app.tuning.drafts import draft_models, given_drafts
from draftscope.app.tuning.flags import Traits
from draftscope.app.tuning.llama_flags import devices_of, find_binary
from draftscope.app.tuning.llama_host import LlamaHost
from draftscope.app.tuning.llama_models import LlamaTarget, gguf_file, source_in
from draftscope.app.tuning.llama_requests import call, complete_all
from draftscope.app.tuning.llama_surveys import draft_model_surveys, head_survey
from draftscope.app.tuning.llama_users import Reply, prefilled, stream_all, while_all_decode
from draftscope.app.tuning.results import LOOKUP, MODEL, DraftConfig, DraftSource, Flags, TuneRequest
from draftscope.app.tuning.simulation import (
    HEAD_DEPTH,
    MATCH_LENGTHS,
    MAX_DRAFTED,
    WIDTHS,
    Sample,
    Survey,
    ngram_mod_survey,
    ngram_survey,
)
from draftscope.app.tuning.testbed import Batch, Pair, Testbed, TimedRun

_ROOM_FOR_GUESSES = 128


class _Props(Struct):
    build_info: str = ""


class LlamaTestbed(Testbed):
    """The user's llama-server, with their usual flags."""

    def __init__(self, request: TuneRequest, monitor: Monitor) -> None:
        super().__init__()
        self._request = request
        self._monitor = monitor
        arguments, left_out = without_interfering(request.llama_arguments)
        self._host = LlamaHost(find_binary(request.llama_server), arguments, request.users, monitor)
        self._dialect = self._host.dialect
        self._model = LlamaTarget(request.settings.target.strip(), monitor)
        self.notes += self._model.notes
        self.machine = " with ".join([processor_name(), *devices_of(self._host.binary, self._dialect)])
        self.name = f"{self._host.binary} on {self.machine}"
        if names_left_out := ", ".join(dict.fromkeys([*left_out, *interfering_variables(os.environ)])):
            self.notes.append(
                f"llama-server ran without your {names_left_out}, since tuning chooses the models and the speculation."
            )
        self._turns = 0
        self._sampled = not request.greedy

    def open(self) -> list[DraftSource]:
        sources = [DraftSource(LOOKUP), DraftSource(LOOKUP, variant=NGRAM_MOD)]
        if self._model.files.mtp_parameters:
            sources += [DraftSource(kind.name) for kind in DRAFTERS.values() if kind.in_target]
        for name in draft_models(self._request):
            source = source_in(gguf_file(name, self._monitor))
            is_given = name in given_drafts(self._request)
            if reason := self._model.mismatch(name, source):
                if not self._request.find_drafts or (is_given and source.drafter != MODEL):
                    raise BadInputError(f"{name} can't draft for {self._request.settings.target}. {reason}")
            elif is_given or source.drafter == MODEL or self._starts_with(source):
                sources.append(source)
        if only := self._request.only_drafter:
            variant = DRAFTERS[only].engine_names.get(LLAMA_CPP)
            sources = [each for each in sources if each.drafter == only or each.variant == variant]
        self.notes += [f"This llama-server can't use {each.name}." for each in sources if not self._takes(each)]
        sources = list(filter(self._takes, sources))
        if self._sampled and (
            picking := [each for each in sources if each.drafter != LOOKUP and not self._draws(each)]
        ):
            self.notes.append(
                f"This llama-server has no rejection sampling for {', '.join(each.name for each in picking)}, "
                "so its default rule was timed, which accepts fewer guesses."
            )
        self.heads = [each for each in sources if each.drafter not in (MODEL, LOOKUP)]
        self._serve_unsplit()
        props = call(self._host.server, lambda client: client.ask("/props", _Props), self._monitor)
        self.engine = f"llama-server {props.build_info if props else ''}".strip()
        return [each for each in sources if each not in self.heads]

    def _starts_with(self, source: DraftSource) -> bool:
        """Tries a head that nobody asked for, since --help doesn't tell which families' heads a build loads."""
        if self._takes(source) and self._request.only_drafter in ("", source.drafter):
            try:
                self._serve_choice(DraftConfig(source, 1))
            except LaunchError as error:
                self.notes.append(f"{source.name} was left out. {error}")
                return False
        return True

    def _takes(self, source: DraftSource) -> bool:
        return self._dialect.takes_ngram_mod if source.variant == NGRAM_MOD else self._dialect.takes(source.drafter)

    def _draws(self, source: DraftSource) -> bool:
        return self._sampled and self._dialect.has_rejection_sampling(source.drafter)

    def _serve(self, more: Sequence[str] = ()) -> None:
        self._host.serve(self._model.path, [*more, *self._model.arguments])
        self.start_seconds = self._host.start_seconds

    def _serve_unsplit(self) -> None:
        """Serves the target without checkpoints, for which the server would prefill a prompt's last tokens apart."""
        self._serve(self._dialect.without_checkpoints)

    def _serve_choice(self, choice: DraftConfig | None) -> None:
        if choice and choice.source.variant == NGRAM_MOD:
            self._host.close()  # it remembers every reply, and would copy one that it has seen
        self._serve(self._dialect.arguments(choice, self._draws(choice.source)) if choice else ())

    def close(self) -> None:
        self._host.close()

    def _body(self, settings: Settings) -> Body:
        native_request = SERVERS["llama-server"].native_request
        assert native_request is not None
        settings, notes = self._model.prompted(settings)
        self._note_once(notes)
        native = call(self._host.server, lambda client: native_request(client, settings), self._monitor)
        if native is None:
            raise BadInputError("llama-server couldn't apply the chat template to it.")
        self._note_once(native.notes)
        return native.body | self._model.stopping | {"cache_prompt": False}

    def prompt_tokens(self, settings: Settings) -> int:
        tokens = len(self._body(settings)["prompt"])
        if tokens >= self._model.context > 0:
            raise BadInputError(f"It has {tokens:,} tokens, and the target's context holds {self._model.context:,}.")
        return tokens

    def make_room(self, tokens: int) -> None:
        wanted = tokens + _ROOM_FOR_GUESSES
        self._host.make_room(min(wanted, self._model.context or wanted))
        self.arguments = without_secrets(self._host.arguments)

    def widths(self, seconds: float) -> WidthCosts:
        self._serve_unsplit()
        return self._host.widths(seconds, WIDTHS)

    def _check_plain(self, drafted: int) -> None:
        if drafted:
            raise DraftscopeError(
                f"{self._host.binary} speculates without being asked to, so plain decoding can't be timed. "
                "Take the speculation out of llama.cpp's config.ini, or out of the script that starts it."
            )

    def sample(self, batch: Batch) -> list[Sample]:
        """Plain replies keep in step, so several users' need no stream, which would leave out some tokens."""
        self._serve_unsplit()  # as for the widths, which saves a start
        bodies = [self._body(settings) for settings in batch]
        started = time.perf_counter()
        if len(bodies) > 1:
            bodies = prefilled(self._host.server, bodies, self._monitor)
        waited = time.perf_counter() - started
        replies = complete_all(self._host.server, bodies, self._monitor)
        self._check_plain(sum(each.timings.draft_n for each in replies))
        return [
            Sample(
                body["prompt"], done.tokens, waited + done.timings.prompt_ms / 1000, done.timings.predicted_ms / 1000
            )
            for body, done in zip(bodies, replies, strict=True)
        ]

    def survey(self, source: DraftSource, samples: Sequence[Sample]) -> Iterator[list[Survey]]:
        if source.variant == NGRAM_MOD:
            yield [ngram_mod_survey(samples)]
        elif source.drafter == LOOKUP:
            yield [ngram_survey(samples, match) for match in MATCH_LENGTHS]
        else:
            yield from ([survey] for survey in draft_model_surveys(self._host, source, samples))

    def _streamed(self, bodies: Sequence[Body]) -> list[Reply]:
        return stream_all(self._host.server, prefilled(self._host.server, bodies, self._monitor), self._monitor)

    def survey_head(self, source: DraftSource, batches: Sequence[Batch], widths: WidthCosts) -> Iterator[list[Survey]]:
        room = max(1, min(settings.max_new_tokens for batch in batches for settings in batch) // 2)
        k = min(room, MAX_DRAFTED if source.kind.one_pass else HEAD_DEPTH)
        self._serve_choice(DraftConfig(source, k))
        runs = []
        for batch in batches:
            runs.append(self._streamed([self._body(settings) for settings in batch]))
            if survey := head_survey(source, runs, k, widths):
                yield [survey]

    def _run(self, batch: Batch) -> tuple[list[TimedRun], int]:
        """Each user's run, and the guesses in them all. The time to the first token includes a drafter's prefill."""
        bodies = [self._body(settings) for settings in batch]
        if len(bodies) == 1:
            done = self._host.complete(bodies[0])
            timings = done.timings
            return [TimedRun.alone(done.tokens, timings.prompt_ms / 1000, timings.predicted_ms / 1000)], timings.draft_n
        started = time.perf_counter()
        replies = self._streamed(bodies)
        shares, seconds = while_all_decode(replies)
        runs = []
        for (ids, marks), tokens in zip(replies, shares, strict=True):
            first = marks[0].time
            last = marks[-1]
            runs.append(
                TimedRun(ids, last.tokens, first - started, last.time - first, seconds / tokens if tokens else None)
            )
        return runs, sum(each.marks[-1].drafted for each in replies)

    def turn(self, batch: Batch, choices: Sequence[DraftConfig]) -> list[list[Pair]]:
        """Runs one server after another.

        Every other turn goes backwards, which cancels a steady drift and saves a start.
        """
        order: list[DraftConfig | None] = [*choices[:1], None, *choices[1:]]
        self._turns += 1
        runs = {}
        for choice in order if self._turns % 2 else reversed(order):
            self._serve_choice(choice)
            runs[choice], drafted = self._run(batch)
            if choice is None:
                self._check_plain(drafted)
        return [list(map(Pair, runs[None], runs[choice])) for choice in choices]

    def flags(self, choice: DraftConfig | None, samples: Sequence[Sample], widths: WidthCosts) -> list[Flags]:
        traits = self._model.traits(choice.source, self._draws(choice.source)) if choice else Traits()
        measured = flags.for_llama_cpp(choice, traits, self._dialect, measured=True)
        return [measured, flags.for_vllm(choice, traits), flags.for_lm_studio(choice, traits)]
