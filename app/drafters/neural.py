"""What draft models and MTP heads share: growing a chain or a tree from a network's logits."""

from collections.abc import Callable, Sequence

from torch import Tensor

from app.decoding.depth import Budget
from app.decoding.nodes import Node, guessed_before
from app.decoding.nodes import TreeShape as TreeShape
from app.decoding.protocols import Drafter
from app.decoding.sampling import Sampler, likeliest


class NeuralDrafter(Drafter):
    def __init__(self, sampler: Sampler, shape: TreeShape) -> None:
        self._sampler, self._shape = sampler, shape

    def first_logits(self, tokens: Sequence[int]) -> Tensor:
        """Catches up with the committed tokens. Gives [1, vocabulary] for the token after them."""
        raise NotImplementedError

    def next_logits(self, tokens: Sequence[int], parents: Sequence[int]) -> Tensor:
        """A row for each guess. `parents` count the guesses fed so far in this round; -1 is none."""
        raise NotImplementedError

    def propose(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        if self._shape.branches > 1:
            return self._tree(tokens, budget) if budget.allows([]) else []
        if self._sampler.greedy:
            return budget.trimmed(self._chain(tokens, budget.allows_a_look))
        return self._chain(tokens, budget.allows)

    def _chain(self, tokens: Sequence[int], allows: Callable[[Sequence[Node]], bool]) -> list[Node]:
        if not allows([]):
            return []
        sampler, logits = self._sampler, self.first_logits(tokens)
        chain: list[Node] = []
        while True:
            scores, q = (rows[0] for rows in sampler.distributions(logits, tokens, [[node.token for node in chain]]))
            token = likeliest(scores) if sampler.greedy else sampler.draw(q)[0]
            # A drawn guess passes if p is near q, however small both are, so q alone says less about it.
            confidence = float(q[token]) if sampler.greedy else (1 + 3 * float(q[token])) / 4
            chain.append(Node(token, len(chain) - 1, confidence, q, drawn=not sampler.greedy))
            if not allows(chain):
                return chain
            logits = self.next_logits([token], [len(chain) - 2])

    def _tree(self, tokens: Sequence[int], budget: Budget) -> list[Node]:
        """The chain of likeliest guesses, plus the alternatives most likely to be reached and accepted."""
        branches, logits = self._shape.branches, self.first_logits(tokens)
        nodes: list[Node] = []
        reach = {-1: 1.0}
        fed = {-1: -1}  # a node's place among those fed to the network
        spine: list[int] = []
        frontier = [-1]  # the spine's tip comes first
        while True:
            paths, level = guessed_before(nodes), len(nodes)
            rows = self._sampler.distributions(logits, tokens, [paths[index + 1] for index in frontier]).probabilities
            for parent, q in zip(frontier, rows, strict=True):
                top = q.topk(min(branches, len(q)))
                for chance, token in zip(top.values.tolist(), top.indices.tolist(), strict=True):
                    if chance > 0:
                        reach[len(nodes)] = reach[parent] * chance
                        nodes.append(Node(token, parent, chance, q))
            spine.append(level)
            if not budget.allows([nodes[index] for index in spine]):
                return _pruned(nodes, spine, reach, self._shape.nodes)
            others = [index for index in range(level + 1, len(nodes)) if nodes[index].token not in budget.end_tokens]
            frontier = [level, *sorted(others, key=lambda index: -reach[index])[: branches - 1]]
            for index in frontier:
                fed[index] = len(fed) - 1
            parents = [fed[nodes[index].parent] for index in frontier]
            logits = self.next_logits([nodes[index].token for index in frontier], parents)


def _pruned(nodes: Sequence[Node], spine: Sequence[int], reach: dict[int, float], size: int) -> list[Node]:
    # No child outranks its parent and the sort is stable, so whatever is kept has its ancestors kept too.
    others = sorted((index for index in range(len(nodes)) if index not in spine), key=lambda index: -reach[index])
    kept = sorted([*spine, *others[: max(0, size - len(spine))]])
    renumbered = {-1: -1} | {old: new for new, old in enumerate(kept)}
    return [nodes[index]._replace(parent=renumbered[nodes[index].parent]) for index in kept]
