"""vLLM's per-step counts, which come with a reply's last chunk."""

from msgspec import Struct

from draftscope.app.servers.chunks import Chunk, Count
from draftscope.app.trace.events import EngineTotals, Stop


class Steps(Struct, frozen=True):
    """vLLM's account of a whole reply. It leaves out passes that had no guesses."""

    num_draft_tokens: Count | None = None
    num_accepted_draft_tokens: Count | None = None
    per_step_drafted: list[Count] | None = None
    per_step_accepted: list[Count] | None = None


class _Metrics(Struct):
    speculative_decoding: Steps | None = None


class _Fields(Struct):
    metrics: _Metrics | None = None


def steps_in(chunk: Chunk) -> Steps | None:
    metrics = chunk.read(_Fields).metrics
    return metrics.speculative_decoding if metrics else None


def read_totals(chunk: Chunk, stop: Stop | None) -> EngineTotals | None:
    steps = steps_in(chunk)
    if steps is None:
        return None
    if steps.num_draft_tokens is None and steps.per_step_drafted is None:
        return EngineTotals()
    return EngineTotals(
        drafted=steps.num_draft_tokens or sum(steps.per_step_drafted or ()),
        accepted=steps.num_accepted_draft_tokens or sum(steps.per_step_accepted or ()),
    )
