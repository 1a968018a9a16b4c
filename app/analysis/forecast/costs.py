"""What the passes of a target and a drafter cost, whether that was timed or is modelled."""

from typing import Literal, NamedTuple, Protocol

from draftscope.app.analysis.forecast.shapes import Shape

# What the costs rest on: passes timed on an engine, a run's own times, a machine's measured rates, or its data sheet.
Basis = Literal["engine", "run", "rates", "data sheet"]


class PassTime(NamedTuple):
    """The seconds of one pass, in parts that add up."""

    weights: float = 0.0  # reading those that every token uses
    experts: float = 0.0  # reading the routed experts that some token chose
    caches: float = 0.0  # reading every user's KV cache
    arithmetic: float = 0.0  # on the weights, as far as it doesn't hide behind reading them
    attention: float = 0.0  # the arithmetic on the caches, likewise
    overhead: float = 0.0  # starting each layer's kernels

    @property
    def seconds(self) -> float:
        return sum(self)


class Passes(Protocol):
    """One model on one machine."""

    @property
    def shape(self) -> Shape: ...

    @property
    def knee(self) -> float:
        """The tokens in a pass whose arithmetic takes as long as a single token's reading of the weights."""

    def time(self, users: int, tokens: int, context: int) -> PassTime:
        """A pass over so many tokens of each user, who each have a context of their own."""

    def prefill_seconds(self, tokens: int) -> float: ...

    def was_timed(self, users: int, tokens: int, context: int) -> bool:
        """Whether such a pass lies within what was measured."""


class Costs(NamedTuple):
    """A target and its drafter on one machine."""

    target: Passes
    drafter: Passes | None  # None if it has no weights, as a lookup has none
    machine: str
    basis: Basis
    memory_bytes: float | None = None  # that the machine has, if that is known
    guess_seconds: float = 0.0  # for each guess of each user, besides the drafter's passes
    block: int = 0  # the tokens in the drafter's one pass, if that makes all of a round's guesses
    rereads: bool = False  # the engine also gives every verified token to the drafter, in a pass of its own
    kernel: str = ""  # the label of those that a run's passes were timed on

    def drafting_seconds(self, users: int, k: int, context: int) -> float:
        """A round's guessing. The users' guesses at one depth share a pass."""
        seconds = users * k * self.guess_seconds
        if self.drafter is None or k == 0:
            return seconds
        if self.rereads:
            seconds += self.drafter.time(users, k + 1, context).seconds
        if self.block:
            return seconds + self.drafter.time(users, self.block, context).seconds
        return seconds + k * self.drafter.time(users, 1, context).seconds
