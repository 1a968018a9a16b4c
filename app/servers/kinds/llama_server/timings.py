"""llama-server's running totals, which come with a reply's last chunk, or on request with every token."""

from typing import Annotated

from msgspec import Meta, Struct, field

from draftscope.app.servers.chunks import Chunk, Count
from draftscope.app.trace.events import EngineTotals, Stop

_Milliseconds = Annotated[float, Meta(ge=0, le=1e11)]


class Timings(Struct, frozen=True):
    predicted_n: Count
    predicted_ms: _Milliseconds
    prompt_ms: _Milliseconds | None = None
    cache_n: int = 0
    draft_n: Count = 0
    draft_n_accepted: Count = 0


class _Used(Struct):
    drafters: str | None = field(default=None, name="speculative.types")


class _Fields(Struct):
    timings: Timings | None = None
    generation_settings: _Used | None = None


def timings_in(chunk: Chunk) -> Timings | None:
    return chunk.read(_Fields).timings


def read_totals(chunk: Chunk, stop: Stop | None) -> EngineTotals | None:
    timings = timings_in(chunk)
    if timings is None:
        return None
    return EngineTotals(
        timings.predicted_n,
        timings.draft_n,
        timings.draft_n_accepted,
        rounds=_round_count(timings, stop),
        timed_tokens=max(0, timings.predicted_n - 1),
        seconds=round(timings.predicted_ms / 1000, 7),
        prefill_s=None if timings.prompt_ms is None else round(timings.prompt_ms / 1000, 7),
        speculates=_speculates(chunk),
    )


def _speculates(chunk: Chunk) -> bool | None:
    """Only the last chunk of /completion tells."""
    used = chunk.read(_Fields).generation_settings
    return None if used is None or used.drafters is None else used.drafters != "none"


def _round_count(timings: Timings, stop: Stop | None) -> int | None:
    """The number of rounds, if all are whole: each then emits one token besides its accepted guesses.

    llama-server never guesses past its length limit. Any other ending may have cut the last round short.
    """
    rounds = timings.predicted_n - 1 - timings.draft_n_accepted
    all_whole = stop == "length" or not timings.draft_n_accepted
    return rounds if all_whole and rounds > 0 else None
