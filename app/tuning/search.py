"""Tuning: time wide passes, sample plain replies, survey each drafter along them, and race the leaders."""

import dataclasses
import datetime
import math
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import accumulate
from typing import TYPE_CHECKING

from msgspec.structs import replace

from draftscope.app.analysis.labels import counted
from draftscope.app.drafters.registry import DRAFTERS
from draftscope.app.engine.options import check_options
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.progress import Monitor
from draftscope.app.settings.declaration import check_range
from draftscope.app.settings.effects import idle_setting_notes
from draftscope.app.settings.schema import check_prompt
from draftscope.app.tuning import ranking, speed_ups, verdict
from draftscope.app.tuning.conditions import Conditions, Sampling
from draftscope.app.tuning.drafts import is_same_model
from draftscope.app.tuning.pace import GOOD_REPLY, LONGEST_REPLY, SHORTEST_REPLY, Pace
from draftscope.app.tuning.plain_replies import MOST_SAMPLES, PlainRun, plain_runs, seconds_a_token
from draftscope.app.tuning.race import Race
from draftscope.app.tuning.results import (
    FEWEST_TURNS,
    LOOKUP,
    MINUTES_LIMITS,
    USERS_LIMITS,
    DraftConfig,
    DraftSource,
    Outcome,
    Trial,
    TuneRequest,
    TuneResult,
)
from draftscope.app.tuning.simulation import Sample, Survey
from draftscope.app.tuning.speed_ups import Turn
from draftscope.app.tuning.testbed import Testbed
from draftscope.app.tuning.time_budget import OVERRUN, TimeBudget
from draftscope.app.tuning.workload import Workload

if TYPE_CHECKING:
    from draftscope.app.engine.engine import Engine

# Each stage's share of the time that is left when it starts. The race takes the rest.
_WIDTHS_SHARE = 0.07
_SAMPLES_SHARE = 0.22
_SURVEYS_SHARE = 0.18
_RESERVE_SECONDS = 1.5  # for ending servers and printing
_MOST_TURNS = 30


def check_request(request: TuneRequest) -> None:
    """Refuses nonsense before anything is loaded."""
    check_range("minutes", request.minutes, *MINUTES_LIMITS)
    check_range("users", request.users, *USERS_LIMITS)
    if request.settings.server:
        raise BadInputError("A running server can't change its drafter. Give --target and --llama-server instead.")
    if request.users > 1 and not request.llama_server:
        raise BadInputError(
            f"Draftscope's own decoder serves one user. Give --llama-server to measure {request.users} at once, "
            f"or model them with `draftscope forecast --users {request.users}`."
        )
    if request.only_drafter and DRAFTERS[request.only_drafter].reference:
        raise BadInputError(f"`{request.only_drafter}` is only a reference, so there is nothing to tune.")
    if request.only_drafter and DRAFTERS[request.only_drafter].remembers and not request.llama_server:
        raise BadInputError(
            f"Every timed run starts with an empty memory, so `{request.only_drafter}` would guess as `{LOOKUP}` does. "
            "Tune that, or give --llama-server to time its ngram-mod."
        )
    check_options(request.timed_settings.without_guesses())
    if not request.prompts:
        raise BadInputError("There are no prompts to tune on.")
    for prompt in request.prompts:
        check_prompt(request.settings_for(prompt))


def tune(
    engine: "Engine | None", request: TuneRequest, monitor: Monitor, started: float | None = None
) -> Generator[TuneResult, None, None]:
    """The result so far, again and again.

    With a llama-server, no engine is needed. `started` is when the budget began, by `time.monotonic`.
    """
    check_request(request)
    seconds = 60 * request.minutes
    clock = TimeBudget(seconds - min(_RESERVE_SECONDS, seconds / 10), monitor, started)
    testbed: Testbed | None = None
    with clock.at_most(clock.left):
        testbed = _testbed(engine, request, clock.monitor)
    if testbed is None:
        raise _too_short(request, "loading the target")
    with closing(testbed):
        search = None
        with clock.at_most(clock.left):
            search = _Search(testbed, request, clock)
        if search is None:
            raise _too_short(request, "loading and timing the target")
        yield from search.results()


def _testbed(engine: "Engine | None", request: TuneRequest, monitor: Monitor) -> Testbed:
    if request.llama_server:
        from draftscope.app.tuning.llama_testbed import LlamaTestbed

        if engine:
            engine.models.close()  # the server needs the memory
        return LlamaTestbed(request, monitor)
    from draftscope.app.tuning.own_testbed import OwnTestbed

    assert engine is not None
    return OwnTestbed(engine, request, monitor)


def _too_short(request: TuneRequest, stage: str) -> DraftscopeError:
    return BadInputError(f"The time of {request.minutes:g} minutes ran out while {stage}. Give it more minutes.")


class _Search:
    def __init__(self, testbed: Testbed, request: TuneRequest, clock: TimeBudget) -> None:
        """Loads the target, makes room for the prompts, and times its passes."""
        self._testbed = testbed
        self._request = request
        self._clock = clock
        self._report = clock.monitor.report
        self._report("Loading the target")
        self._sources = testbed.open()
        if not (self._sources or testbed.heads):
            raise BadInputError(f"No such drafter fits {request.settings.target}. Name one with --draft-model.")
        self._report("Counting the prompts' tokens")
        self._workload = workload = Workload(request, testbed.prompt_tokens)
        testbed.make_room(max(each.tokens for each in workload.cases) + min(workload.reply_tokens, LONGEST_REPLY))
        self._report("Timing wide passes")
        self._widths = testbed.widths(_WIDTHS_SHARE * clock.left)
        self._pace = Pace(self._widths, request.users)
        self._race = Race(testbed, workload, self._pace, clock, _MOST_TURNS)
        self._notes = list(idle_setting_notes(request.settings))
        self._untried: list[str] = []
        self._samples: list[Sample] = []
        self._runs: list[PlainRun] = []
        self._surveys: list[Survey] = []
        self._candidates: list[Trial] = []

    def results(self) -> Iterator[TuneResult]:
        clock = self._clock
        self._sample(_SAMPLES_SHARE * clock.left)
        self._check_time_to_race()
        deadline = clock.elapsed + _SURVEYS_SHARE * clock.left
        heads = self._testbed.heads
        networks = [*heads, *(each for each in self._sources if each.drafter != LOOKUP)]
        for source in [*(each for each in self._sources if each not in networks), *networks]:
            if source in heads:
                self._survey_head(source, (deadline - clock.elapsed) / (len(networks) - networks.index(source)))
            else:
                self._survey(source, deadline - clock.elapsed)
            self._candidates = ranking.rank(self._surveys, self._widths, self._testbed.takes_thresholds)
            yield self._result()
        for _ in self._race.run(self._leaders()):
            yield self._result()
        yield self._conclusion()

    def _sample(self, seconds: float) -> None:
        workload = self._workload
        self._runs = plain_runs(self._testbed, workload, self._pace, self._clock, seconds, self._race.planned_reply(1))
        if not self._runs:
            prompts = counted(workload.fewest_tokens, "prompt token")
            raise _too_short(self._request, f"writing the first plain reply, after at least {prompts}")
        self._samples = [sample for run in self._runs for sample in run.samples][:MOST_SAMPLES]
        self._widths = self._widths.scaled_to(seconds_a_token(self._samples))

    def _check_time_to_race(self) -> None:
        """Gives up now if even one turn is far out of reach, and says how long a verdict would take."""
        prompts = self._workload.fewest_tokens
        run_seconds = self._testbed.start_seconds + self._pace.seconds(prompts, SHORTEST_REPLY)
        if 2 * run_seconds > 1.25 * self._clock.left:
            usual = self._testbed.start_seconds + self._pace.seconds(self._workload.usual_tokens, GOOD_REPLY)
            race_share = (1 - _WIDTHS_SHARE) * (1 - _SAMPLES_SHARE) * (1 - _SURVEYS_SHARE)
            minutes = math.ceil(2 * FEWEST_TURNS * usual / race_share / 60)
            raise BadInputError(
                f"A run with {counted(prompts, 'prompt token')} takes {run_seconds:,.0f} seconds here, so no race "
                f"fits in {self._request.minutes:g} minutes. Give it about {counted(minutes, 'minute')}."
            )

    def _last_of(self, source: DraftSource, progress: Iterator[list[Survey]], seconds: float) -> list[Survey] | None:
        """A drafter's surveys as far as the time reaches, or None if it fails."""
        surveys: list[Survey] = []
        try:
            with self._clock.at_most(min(seconds, self._clock.left)):
                self._report(f"Trying {source.name}")
                for surveys in progress:  # noqa: B007 (the last one counts)
                    self._report(f"Trying {source.name}")
        except DraftscopeError as error:
            if source.draft_model and not self._request.find_drafts:
                raise
            self._notes.append(f"{source.name} was left out. {error}")
            return None
        return [dataclasses.replace(each, users=self._request.users) for each in surveys]

    def _survey(self, source: DraftSource, seconds: float) -> None:
        """Tries one drafter. After the first network's, a survey counts only if it covers half of the samples."""
        first = all(survey.source.drafter == LOOKUP or survey.by_round for survey in self._surveys)
        allowed = math.inf if source.drafter == LOOKUP else seconds * (OVERRUN if first else 1)
        surveys = self._last_of(source, self._testbed.survey(source, self._samples), allowed)
        if surveys and (first or 2 * len(surveys[0].chains) >= len(self._samples)):
            self._surveys += surveys
        elif surveys is not None:
            self._untried.append(source.name)

    def _survey_head(self, source: DraftSource, seconds: float) -> None:
        """Runs a head on as many of the samples' prompts as fit in the time."""
        _, *ends = accumulate((each.seconds for each in self._runs), initial=self._testbed.start_seconds)
        if ends[0] > OVERRUN * seconds:
            return
        batches = [each.batch for each in self._runs[: max(1, sum(end <= seconds for end in ends))]]
        surveys = self._last_of(source, self._testbed.survey_head(source, batches, self._widths), OVERRUN * seconds)
        if surveys is None:
            self._testbed.heads = [each for each in self._testbed.heads if each != source]
        self._surveys += surveys or []

    def _leaders(self) -> list[DraftConfig]:
        target = self._request.settings.target
        surveyed = {each.source for each in self._surveys}
        unranked = ranking.unsurveyed(each for each in self._testbed.heads if each not in surveyed)
        self._notes += [f"There was no time to sweep k for {each.choice.name}." for each in unranked]
        # However the noise falls, a model can't gain by drafting for itself.
        hopeful = [each for each in self._candidates if not is_same_model(each.choice.source.draft_model, target)]
        leaders = ranking.leaders(hopeful or self._candidates, unranked)
        if not leaders:
            raise _too_short(self._request, "trying the drafters")
        self._candidates += unranked
        return [each.choice for each in leaders]

    def _conditions(self, turns: list[Turn]) -> Conditions:
        cases = [each.case for turn in turns for each in turn]
        numbers = list(dict.fromkeys(each.number for each in cases))
        return Conditions(
            prompts=len(numbers),
            runs=len(turns),
            sampling=list(dict.fromkeys(Sampling.of(each.settings) for each in cases)),
            users=self._request.users,
            lengths=speed_ups.lengths(turns),
            prompts_given=self._workload.given,
            prompt_numbers=numbers,
            engine=self._testbed.engine,
            machine=self._testbed.machine,
            arguments=self._testbed.arguments,
            date=datetime.date.today().isoformat(),
        )

    def _result(self) -> TuneResult:
        measured = {choice: speed_ups.decoding(turns) for choice, turns in self._race.turns.items()}
        candidates = [replace(each, measured=measured.get(each.choice)) for each in self._candidates]
        result = TuneResult(
            target=self._request.settings.target,
            engine=self._testbed.name,
            candidates=verdict.by_outcome([each for each in candidates if each.speed_up is not None]),
            conditions=Conditions(users=self._request.users),
            seconds=round(self._clock.elapsed, 1),
        )
        if result.leader is None:
            return result
        turns = self._race.turns[result.leader.choice]
        return replace(
            result,
            by_kind=speed_ups.by_kind(turns, self._workload.kinds),
            whole_request=speed_ups.whole_request(turns),
            conditions=self._conditions(turns),
        )

    def _conclusion(self) -> TuneResult:
        result = self._result()
        request = self._request
        leader = result.leader
        if not (leader and leader.measured):
            raise _too_short(request, "racing against plain decoding")
        is_own_draft = is_same_model(leader.choice.source.draft_model, result.target)
        outcome = Outcome.DOESNT_PAY if is_own_draft else leader.measured.outcome
        pays = outcome is Outcome.PAYS
        raced = [each.case for turn in self._race.turns[leader.choice] for each in turn]
        found = verdict.full_verdict(result, outcome, self._surveys, self._widths, not request.find_drafts)
        return replace(
            result,
            pays=pays,
            conclusive=outcome is not Outcome.CANT_TELL,
            verdict=f"{found} {self._testbed.caveat}".strip(),
            notes=[
                result.conditions.in_words,
                *request.sampling_notes,
                *verdict.run_notes(leader.measured),
                *self._workload.notes(raced),
                *self._testbed.notes,
                *self._notes,
                *verdict.drafter_notes(self._surveys, result.candidates, self._widths, result.target),
                *([f"There was no time to try {', '.join(self._untried)}."] if self._untried else []),
            ],
            flags=self._testbed.flags(leader.choice if pays else None, self._samples, self._widths),
            complete=True,
        )
