"""Times the leaders against plain decoding, in as many turns and with replies as long as the time allows."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from draftscope.app.analysis.ngram_mod import NGRAM_MOD
from draftscope.app.errors import BadInputError
from draftscope.app.tuning import speed_ups
from draftscope.app.tuning.pace import GOOD_REPLY, LONGEST_REPLY, SHORTEST_REPLY, Pace
from draftscope.app.tuning.results import FEWEST_TURNS, DraftConfig, Outcome
from draftscope.app.tuning.speed_ups import Raced, Turn
from draftscope.app.tuning.testbed import Pair, Testbed
from draftscope.app.tuning.time_budget import TimeBudget
from draftscope.app.tuning.workload import Case, Workload, batch_of, prompt_tokens

WANTED_TURNS = 5
SINGLE_TOKEN = "Its reply is a single token, so there is nothing to time."

_AMPLE_REPLY = 64  # past this, turns for each kind of prompt tell more than longer replies
_PLANNED_SHARE = 0.92  # of the time that is left, since a turn that the deadline ends is lost


def _may_run(choice: DraftConfig, cases: Sequence[Case], users: int) -> bool:
    """All users of a server share ngram-mod's table, so none may have a chat that gives away another's reply."""
    return choice.source.variant != NGRAM_MOD or len({each.opening for each in cases}) >= users


class Race:
    def __init__(self, testbed: Testbed, workload: Workload, pace: Pace, clock: TimeBudget, most_turns: int) -> None:
        self._testbed = testbed
        self._workload = workload
        self._pace = pace
        self._clock = clock
        self._most_turns = most_turns
        self.turns: dict[DraftConfig, list[Turn]] = {}

    def _run_seconds(self, turns: int, choices: int) -> float:
        """What each run may take after its start, for so many turns to fit."""
        return _PLANNED_SHARE * self._clock.left / turns / (choices + 1) - self._testbed.start_seconds

    def _reply_tokens(self, turns: int, choices: int) -> int:
        return self._pace.reply_tokens(self._run_seconds(turns, choices), self._workload.usual_tokens)

    def _field(self, leaders: Sequence[DraftConfig]) -> list[DraftConfig]:
        """As many leaders as leave each a reply of a telling length."""
        workload = self._workload
        field = [each for each in leaders if _may_run(each, workload.cases, workload.users)]
        while len(field) > 1 and self._reply_tokens(WANTED_TURNS, len(field)) < min(GOOD_REPLY, workload.reply_tokens):
            field.pop()
        return field

    def planned_reply(self, choices: int) -> int:
        """The replies' length. The turns that give each kind a verdict, and then the usual five, give way to it."""
        for_kinds = math.ceil(FEWEST_TURNS * len(self._workload.kinds) / self._workload.users)
        aims = [
            (max(WANTED_TURNS, min(for_kinds, self._most_turns)), LONGEST_REPLY),
            (WANTED_TURNS, _AMPLE_REPLY),
            (FEWEST_TURNS, GOOD_REPLY),
        ]
        return max(min(self._reply_tokens(turns, choices), longest) for turns, longest in aims)

    def _is_settled(self) -> bool:
        outcomes = {speed_ups.decoding(turns).outcome for turns in self.turns.values()}
        return Outcome.PAYS in outcomes or Outcome.CANT_TELL not in outcomes

    def run(self, leaders: Sequence[DraftConfig]) -> Iterator[None]:
        """Yields after each turn. The prompts that the ranking hasn't seen come first."""
        workload = self._workload
        pace = self._pace
        field = self._field(leaders)
        planned_reply = self.planned_reply(len(field))
        planned_turns = max(WANTED_TURNS, math.ceil(FEWEST_TURNS * len(workload.cases) / workload.users))
        done = 0
        for turn in range(self._most_turns):
            # Asked only once, since stopping at the first clear answer would favour a lucky one.
            if self._clock.left <= 0 or (turn == planned_turns and self._is_settled()):
                return
            seconds = self._run_seconds(max(1, FEWEST_TURNS - done), len(field))
            cases = workload.next_cases(pace.prompt_tokens(seconds))
            prompts = prompt_tokens(cases)
            affordable = pace.reply_tokens(self._run_seconds(1, len(field)), prompts)
            if done and affordable < min(SHORTEST_REPLY, workload.reply_tokens):
                return
            wanted = max(pace.shortest_reply(prompts), min(planned_reply, pace.reply_tokens(seconds, prompts)))
            workload.send_to_back(cases)
            choices = [each for each in field if _may_run(each, cases, workload.users)]
            if choices and self._take_turn(cases, choices, max(SHORTEST_REPLY, min(wanted, affordable)), turn):
                done += 1
                yield

    def _take_turn(self, cases: Sequence[Case], choices: Sequence[DraftConfig], reply_tokens: int, turn: int) -> bool:
        """Whether it gave a time for every run."""
        batch = batch_of(cases, reply_tokens, turn)
        by_choice: list[list[Pair]] = []
        try:
            with self._clock.at_most(self._clock.left):
                self._clock.monitor.report(f"Racing the leaders against plain decoding: run {turn + 1}")
                by_choice = self._testbed.turn(batch, choices)
        except BadInputError as error:
            self._workload.leave_out(cases, str(error))
        if not by_choice:
            return False
        if not all(run.seconds_a_token for pairs in by_choice for pair in pairs for run in pair):
            curt = [case for case, pair in zip(cases, by_choice[0], strict=True) if pair.plain.length < 2]
            if len(curt) < len(self._workload.cases):  # with it, the other users can't be timed either
                self._workload.leave_out(curt, SINGLE_TOKEN)
            return False
        for choice, pairs in zip(choices, by_choice, strict=True):
            raced = map(Raced, cases, pairs, (settings.max_new_tokens for settings in batch))
            self.turns.setdefault(choice, []).append(list(raced))
        self._learn(cases, by_choice)
        return True

    def _learn(self, cases: Sequence[Case], by_choice: Sequence[Sequence[Pair]]) -> None:
        """A run lasts until its slowest user has ended."""
        runs = [[pair.plain for pair in by_choice[0]], *([pair.speculative for pair in pairs] for pairs in by_choice)]
        prefill_s = fmean(max(user.prefill_s for user in run) for run in runs)
        token_s = fmean(max(user.seconds / (user.length - 1) for user in run) for run in runs)
        self._pace.learn(prompt_tokens(cases), prefill_s, token_s)
