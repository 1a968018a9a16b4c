"""A round's guesses as a tree: which nodes there are, and the line that each stands on."""

from dataclasses import dataclass

from app.analysis.lanes import Chip, round_lanes, token_label
from app.trace.cursor import Frame
from app.trace.rounds import Fate

_RUNNERS_UP = 2


@dataclass(frozen=True)
class Node:
    label: str
    parent: int  # an earlier node, or -1 for the root
    depth: int
    chip: Chip | None  # none if it isn't on show: the target's own token before the judging, or a runner-up
    q: float | None = None  # how likely the drafter thought it
    runner_up: bool = False  # a candidate that the drafter didn't send


def tree_nodes(frame: Frame, with_runners_up: bool) -> list[Node]:
    """Node i is lane i of the pass. The target's own token has its place from the start, so nothing moves."""
    assert frame.round is not None
    trace, lanes, whole = frame.trace, round_lanes(frame), frame.trace.rounds[frame.round_index]
    chances = [None, *(guess.q for guess in whole.guesses)]
    nodes = [
        Node(lane.token.label, lane.parent, lane.depth, lane.token, q) for lane, q in zip(lanes, chances, strict=True)
    ]
    if whole.judged and whole.judged.choice:
        last = lanes[whole.final_row]
        nodes.append(
            Node(last.final_answer, whole.final_row, last.depth + 1, last.answer if frame.round.judged else None)
        )
    for slot, guess in enumerate(whole.guesses) if with_runners_up and not whole.is_tree else ():
        pairs = zip(guess.odds.tokens, guess.odds.probabilities, strict=True) if guess.odds else ()
        others = [(token, q) for token, q in pairs if token != guess.token and token in trace.pieces]
        nodes += [Node(token_label(trace, token), slot, slot + 1, None, q, True) for token, q in others[:_RUNNERS_UP]]
    return nodes


def is_kept(node: Node) -> bool:
    return node.chip is not None and node.chip.fate in (Fate.ACCEPTED, Fate.CORRECTION, Fate.BONUS)


def _children(nodes: list[Node]) -> list[list[int]]:
    children: list[list[int]] = [[] for _ in nodes]
    for index, node in enumerate(nodes[1:], 1):
        children[node.parent].append(index)
    return children


def _depth_first(children: list[list[int]]) -> list[int]:
    order, waiting = [], [0]
    while waiting:
        order.append(waiting.pop())
        waiting += reversed(children[order[-1]])
    return order


def spread_lines(nodes: list[Node]) -> list[float]:
    """Each leaf has a line to itself, and a parent stands midway between its children."""
    children, lines = _children(nodes), [0.0] * len(nodes)
    order = _depth_first(children)
    for line, leaf in enumerate(index for index in order if not children[index]):
        lines[leaf] = line
    for index in reversed(order):
        if children[index]:
            lines[index] = (lines[children[index][0]] + lines[children[index][-1]]) / 2
    return lines


def packed_lines(nodes: list[Node]) -> list[float]:
    """For a low pane: a node takes the first free line of its column that isn't above its parent."""
    lines, free = [0.0] * len(nodes), dict[int, float]()
    for index in _depth_first(_children(nodes))[1:]:
        node = nodes[index]
        lines[index] = max(lines[node.parent], free.get(node.depth, 0.0))
        free[node.depth] = lines[index] + 1
    return lines
