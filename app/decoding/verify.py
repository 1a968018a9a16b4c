"""The rule that makes the output exactly the target's, whatever was guessed."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from torch import Tensor

from draftscope.app.decoding.nodes import Node
from draftscope.app.decoding.sampling import Distributions, Sampler, likeliest
from draftscope.app.trace.events import Verdict


class Judgement(NamedTuple):
    verdicts: list[Verdict]
    path: list[int]  # the accepted guesses
    token: int | None  # the correction or the bonus; None if an accepted guess ended the text
    draw: float | None = None
    residual: Tensor | None = None

    @property
    def rows(self) -> list[int]:
        """The rows of the pass whose input was right."""
        return [0, *(index + 1 for index in self.path)]


def accepts(node: Node, p: float, draw: float) -> bool:
    """With chance min(1, p/q). A picked guess was certain to be made, so its q counts as 1."""
    q = float(node.q[node.token]) if node.drawn and node.q is not None else 1.0
    return draw * q < p


def residual_after(node: Node, p: Tensor) -> Tensor:
    """What the target still wants once this guess is rejected: max(0, p - q), renormalized."""
    if node.drawn and node.q is not None:
        rest = (p - node.q.to(p.device)).clamp_min_(0)
    else:
        rest = p.clone()
        rest[node.token] = 0
    total = float(rest.sum())
    return rest / total if total > 0 else p  # nothing is left only if p = q, up to rounding


def judge(nodes: Sequence[Node], target: Distributions, sampler: Sampler, end_tokens: Container[int]) -> Judgement:
    """Walks down from the last committed token for as long as a guess is accepted."""
    verdicts: list[Verdict] = []
    path: list[int] = []
    tip = -1
    p = target.probabilities[0]
    any_rejected = False
    for index, node in enumerate(nodes):
        if node.parent != tip:
            continue
        chance = min(1.0, float(p[node.token]))
        draw = None if sampler.greedy else sampler.acceptance_draw()
        accepted = node.token == likeliest(target.scores[tip + 1]) if draw is None else accepts(node, chance, draw)
        verdicts.append(Verdict(index, accepted, chance, draw))
        if accepted:
            path.append(index)
            if node.token in end_tokens:
                return Judgement(verdicts, path, None)
            tip = index
            p = target.probabilities[index + 1]
            any_rejected = False
        elif draw is not None:
            p = residual_after(node, p)
            any_rejected = True

    if sampler.greedy:
        return Judgement(verdicts, path, likeliest(target.scores[tip + 1]))
    token, final_draw = sampler.draw(p)
    return Judgement(verdicts, path, token, final_draw, p if any_rejected else None)
