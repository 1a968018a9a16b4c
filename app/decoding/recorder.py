"""Turns the loop's tensors into events, and times each phase.

The clock stands still while an event is with its consumer. Building the event is timed.
"""

import time
from collections.abc import Iterator, Sequence

import torch
from msgspec.structs import replace
from torch import Tensor

from draftscope.app.decoding import digests
from draftscope.app.decoding.distributions import Distributions
from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.protocols import Drafter, Target
from draftscope.app.decoding.verify import Judgement
from draftscope.app.trace import events
from draftscope.app.trace.events import CacheLengths, Event, Guess


class Recorder:
    """Builds one run's events, and times their phases."""

    def __init__(self, target: Target, drafter: Drafter) -> None:
        self._target = target
        self._drafter = drafter
        self._guesses: list[Guess] = []
        self._device = torch.device("cpu")
        self._started = time.perf_counter()
        self.draft_seconds = self.check_seconds = 0.0  # of the latest round

    def _lap(self) -> float:
        if self._device.type != "cpu":
            torch.accelerator.synchronize()
        return round(time.perf_counter() - self._started, 7)

    def _caches(self) -> CacheLengths:
        return CacheLengths(self._target.cache_length, self._drafter.cache_length)

    def _emit(self, event: Event) -> Iterator[Event]:
        if isinstance(event, events.Drafted):
            self.draft_seconds = event.seconds
            self.check_seconds = 0.0
        elif isinstance(event, events.Verified | events.Judged | events.Committed):
            self.check_seconds += event.seconds
        yield event
        self._started = time.perf_counter()

    def prefill(self, p: Distributions, first: Judgement) -> Iterator[Event]:
        self._device = p.scores.device
        choice = digests.choice(p, first)
        assert choice is not None
        [output] = digests.outputs(p, [[choice.token]], {})
        return self._emit(events.Prefill(output, choice, self._lap(), self._caches()))

    def drafted(self, nodes: Sequence[Node], note: str) -> Iterator[Event]:
        self._guesses = guesses = [Guess(node.token, node.parent, source=node.source) for node in nodes]
        sharing: dict[Tensor, list[int]] = {}  # picked siblings have one distribution
        for index, node in enumerate(nodes):
            if node.q is not None:
                sharing.setdefault(node.q, []).append(index)
        if sharing:
            q = torch.stack([*sharing])
            own = digests.values_at(q, [[nodes[index].token for index in group] for group in sharing.values()])
            for group, chances, odds in zip(sharing.values(), own, digests.odds(q), strict=True):
                for index, chance in zip(group, chances, strict=True):
                    guesses[index] = replace(guesses[index], q=chance, drawn=nodes[index].drawn, odds=odds)
        drafter = self._drafter
        printed = drafter.take_printed()
        return self._emit(
            events.Drafted(
                drafter.name, guesses, self._lap(), self._caches(), note, printed=printed, recalled=drafter.recalled
            )
        )

    def verified(self, nodes: Sequence[Node], p: Distributions) -> Iterator[Event]:
        also: list[list[int]] = [[] for _ in range(len(nodes) + 1)]
        q: dict[int, Tensor] = {}
        for node, guess in zip(nodes, self._guesses, strict=True):
            also[node.parent + 1] += [node.token, *(guess.odds.tokens if guess.odds else [])]
            if node.q is not None:
                q.setdefault(node.parent + 1, node.q)  # a later draw's lacks its elder siblings
        return self._emit(events.Verified(digests.outputs(p, also, q), self._lap(), self._caches()))

    def judged(self, p: Distributions, judgement: Judgement) -> Iterator[Event]:
        choice = digests.choice(p, judgement)
        return self._emit(events.Judged(judgement.verdicts, choice, self._lap(), judgement.prefixes, judgement.steps))

    def committed(self) -> Iterator[Event]:
        return self._emit(events.Committed(self._lap(), self._caches()))
