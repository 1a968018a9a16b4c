"""Why sampling stays exact: the drafter's odds over the target's at one position, and the rule run on them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from draftscope.app.analysis.scene import Scene, Values
from draftscope.app.decoding.verify import passes, residual
from draftscope.app.trace.events import Guess, Output
from draftscope.app.trace.trace import Trace

# Names among the scene's values.
DRAWS = "draws"
SKILL = "drafter-skill"
DRAGGED = "drafter-odds"
MAX_DRAWS = 100_000

_NAMED_TOKENS = 6
_NEGLIGIBLE = 2e-3

Shares = tuple[float, ...]


def _normalized(weights: Sequence[float]) -> Shares:
    total = sum(weights)
    return tuple(weight / total for weight in weights)


class Overlap(NamedTuple):
    """p and q at one position. Each tuple has an entry for each token, and a last one for all others together."""

    round_index: int
    position: int  # in the output
    tokens: tuple[int, ...]
    p: Shares
    offers: tuple[Shares, ...]  # the odds of each guess made here, in the order of judging; a tree has several
    picked: bool  # so that each offer is certain of one token
    changed: bool = False  # by the user

    @property
    def q(self) -> Shares:
        """How often each token is offered."""
        return tuple(map(sum, zip(*self.offers, strict=True)))

    @property
    def kept(self) -> Shares:
        return tuple(map(min, self.p, self.q))

    @property
    def acceptance(self) -> float:
        return min(1.0, round(sum(self.kept), 9))

    @property
    def key(self) -> str:
        return str(self.position)


class Histogram(NamedTuple):
    accepted: tuple[int, ...]
    corrected: tuple[int, ...]

    @property
    def draws(self) -> int:
        return sum(self.accepted) + sum(self.corrected)

    @property
    def shares(self) -> Shares:
        return tuple(sum(pair) / max(1, self.draws) for pair in zip(self.accepted, self.corrected, strict=True))


def _with_rest(named: Sequence[float]) -> Shares:
    return _normalized([*named, max(0.0, 1 - sum(named))])


def _overlap(index: int, position: int, output: Output, guesses: Sequence[Guess], written: int) -> Overlap:
    p = dict(zip(output.tokens, output.p, strict=True))
    drawn = guesses[0].drawn and output.q is not None
    q = dict(zip(output.tokens, output.q or (), strict=True)) if drawn else {}
    picks = list(dict.fromkeys(guess.token for guess in guesses))
    musts = {*picks, written}
    worth = [token for token in p if token in musts or max(p[token], q.get(token, 0)) >= _NEGLIGIBLE]
    ranked = sorted(worth, key=lambda token: (token not in musts, -max(p[token], q.get(token, 0))))
    tokens = tuple(sorted(ranked[: max(_NAMED_TOKENS, len(musts))], key=lambda token: -p[token]))
    if drawn:
        offers: tuple[Shares, ...] = (_with_rest([q[token] for token in tokens]),)
    else:
        offers = tuple(_with_rest([float(token == pick) for token in tokens]) for pick in picks)
    return Overlap(index, position, tokens, _with_rest([p[token] for token in tokens]), offers, not drawn)


def _at_guess(trace: Trace, index: int, slot: int) -> Overlap | None:
    round_ = trace.rounds[index]
    if round_.verified is None or round_.judged is None or slot >= len(round_.guesses):
        return None
    parent = round_.guesses[slot].parent
    if parent >= 0 and parent not in round_.path:
        return _at_guess(trace, index, parent)  # it was never judged
    output = round_.verified.outputs[parent + 1]
    depth = round_.depths[slot]
    guesses = [guess for guess in round_.guesses if guess.parent == parent]
    if depth > len(round_.emitted) or any(output.p_of(guess.token) is None for guess in guesses):
        return None
    return _overlap(index, trace.totals[index].emitted + depth, output, guesses, round_.emitted[depth - 1])


def recorded_overlap(scene: Scene) -> Overlap | None:
    """p and q at the selected token, else where the latest judged round turned, else at the first that will be."""
    frame = scene.frame
    trace = scene.frame.trace
    ref = scene.selection
    if ref and 0 <= ref.round < len(trace.rounds):
        slots = [slot for slot, guess in enumerate(trace.rounds[ref.round].guesses) if guess.parent + 1 == ref.slot]
        slots = [ref.slot] if ref.kind == "guess" else slots
        if slots and (found := _at_guess(trace, ref.round, slots[0])):
            return found
    for index in chain(range(frame.judged_rounds - 1, -1, -1), range(frame.judged_rounds, trace.whole_rounds)):
        round_ = trace.rounds[index]
        if round_.guesses and (found := _at_guess(trace, index, (round_.rejected or round_.path or [0])[-1])):
            return found
    return None


def _dragged_odds(scene: Scene, overlap: Overlap) -> Shares | None:
    key, _, listed = scene.text(DRAGGED).partition(":")
    try:
        weights = [float(each) for each in listed.split(",")]
    except ValueError:
        return None
    fits = key == overlap.key and len(weights) == len(overlap.p) and all(0 <= each <= 1 for each in weights)
    return _normalized(weights) if fits and sum(weights) > 0 else None


def as_changed(scene: Scene, overlap: Overlap) -> Overlap:
    """The overlap with the user's changes to q. A skill of 1 makes it p, and -1 bets all on p's least likely token."""
    dragged = _dragged_odds(scene, overlap)
    skill = max(-1.0, min(1.0, round(scene.number(SKILL, 0), 6)))
    if dragged is None and not skill:
        return overlap
    worst = min(range(len(overlap.tokens)), key=overlap.p.__getitem__)
    goal = overlap.p if skill > 0 else tuple(float(index == worst) for index in range(len(overlap.p)))
    start = dragged or _normalized(overlap.q)
    q = tuple(old + (new - old) * abs(skill) for old, new in zip(start, goal, strict=True))
    return overlap._replace(offers=(q,), picked=False, changed=True)


def dragged_to(overlap: Overlap, index: int, share: float) -> Values:
    """The scene's values once one bar of q is set. The others share what is left as they did before."""
    share = max(0.0, min(1.0, share))
    others = [0.0 if each == index else weight for each, weight in enumerate(overlap.q)]
    if sum(others) < _NEGLIGIBLE:
        others = [float(each != index) for each in range(len(others))]
    q = [share if each == index else weight * (1 - share) for each, weight in enumerate(_normalized(others))]
    return {DRAGGED: f"{overlap.key}:{','.join(f'{each:.5f}' for each in q)}", SKILL: 0.0}


def draw_count(scene: Scene) -> int:
    return int(max(0.0, min(MAX_DRAWS, scene.number(DRAWS, 0))))


@lru_cache(maxsize=16)
def simulate(p: Shares, offers: tuple[Shares, ...], draws: int, seed: int = 0) -> Histogram:
    """Rejection sampling at one position, many times over. More draws extend the same series."""

    def uniform(stream: int) -> np.ndarray:
        return np.random.default_rng([abs(seed), stream]).random(draws)

    def pick(odds: np.ndarray, draw: np.ndarray) -> np.ndarray:
        edges = np.cumsum(odds)
        return np.asarray(np.searchsorted(edges, draw * edges[-1], side="right"))

    wanted = np.array(p)
    accepted = np.zeros(len(p), int)
    still_open = np.ones(draws, bool)
    for turn, q in enumerate(map(np.array, offers)):
        guesses = pick(q, uniform(2 * turn + 1))
        passed = still_open & passes(wanted[guesses], q[guesses], uniform(2 * turn + 2))
        accepted += np.bincount(guesses[passed], minlength=len(p))
        still_open &= ~passed
        wanted = residual(wanted, q)
    corrected = np.bincount(pick(wanted, uniform(0)[still_open]), minlength=len(p))
    return Histogram(tuple(accepted.tolist()), tuple(corrected.tolist()))


def tally_of(scene: Scene, overlap: Overlap) -> Histogram:
    return simulate(overlap.p, overlap.offers, draw_count(scene), scene.frame.trace.header.settings.seed)
