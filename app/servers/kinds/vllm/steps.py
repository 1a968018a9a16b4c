"""vLLM's per-step counts, which come with a reply's last chunk."""

from msgspec import Struct

from draftscope.app.servers.chunks import Chunk, Count
from draftscope.app.trace.events import EngineTotals, Stop


class Steps(Struct, frozen=True):
    """vLLM's account of a whole reply. It leaves out passes that had no guesses.

    It may give the target only the first of a pass's guesses. The others were never judged, so they don't count.
    """

    num_draft_tokens: Count | None = None
    num_accepted_draft_tokens: Count | None = None
    per_step_drafted: list[Count] | None = None
    per_step_accepted: list[Count] | None = None
    num_verified_draft_tokens: Count | None = None  # older versions verify all
    per_step_verified: list[Count] | None = None

    @property
    def per_step_guesses(self) -> list[int] | None:
        return self.per_step_drafted if self.per_step_verified is None else self.per_step_verified

    @property
    def guesses(self) -> int | None:
        if self.per_step_guesses is not None:
            return sum(self.per_step_guesses)
        return self.num_draft_tokens if self.num_verified_draft_tokens is None else self.num_verified_draft_tokens


class _Metrics(Struct):
    speculative_decoding: Steps | None = None


class _Fields(Struct):
    metrics: _Metrics | None = None
    tokens: list[int] | None = None  # where llama-server's own route has its ids; vLLM's are in a choice


def sent(chunk: Chunk) -> bool:
    return steps_in(chunk) is not None or (bool(chunk.ids) and not chunk.read(_Fields).tokens)


def steps_in(chunk: Chunk) -> Steps | None:
    metrics = chunk.read(_Fields).metrics
    return metrics.speculative_decoding if metrics else None


def read_totals(chunk: Chunk, stop: Stop | None) -> EngineTotals | None:
    steps = steps_in(chunk)
    if steps is None:
        return None
    if steps.guesses is None:
        return EngineTotals()
    return EngineTotals(
        drafted=steps.guesses,
        accepted=steps.num_accepted_draft_tokens or sum(steps.per_step_accepted or ()),
    )
