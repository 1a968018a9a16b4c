"""LM Studio, which lists every model on its disk, and may unload one to load another."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import Struct

from draftscope.app.servers.chunks import Chunk, Count
from draftscope.app.servers.client import Client
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.listing import ListedModel, State
from draftscope.app.trace.events import EngineTotals, Stop

_STATES: dict[str, State] = {"loaded": "loaded", "loading": "loading", "not-loaded": "unloaded"}


class _Model(Struct):
    id: str
    type: str = ""
    state: str = ""


class _Models(Struct):
    data: list[_Model]


class _Guesses(Struct):
    """The total is the accepted, the rejected and the ignored, which the target was never given."""

    total_draft_tokens_count: Count
    accepted_draft_tokens_count: Count
    ignored_draft_tokens_count: Count | None = None


class _Fields(Struct):
    stats: Any = None  # in a stream, it comes with the usage
    usage: Any = None  # where its own /api/v0 routes have them


def _read_totals(chunk: Chunk, stop: Stop | None) -> EngineTotals | None:
    fields = chunk.read(_Fields)
    for part in filter(None, (fields.stats, fields.usage)):
        with suppress(msgspec.ValidationError):  # other servers have fields of these names too
            told = msgspec.convert(part, _Guesses)
            verified = told.total_draft_tokens_count - (told.ignored_draft_tokens_count or 0)
            if told.accepted_draft_tokens_count <= verified:
                return EngineTotals(drafted=verified, accepted=told.accepted_draft_tokens_count)
    return None


async def _describe_models(client: Client, models: Sequence[ListedModel]) -> list[ListedModel]:
    told = await client.ask("/api/v0/models", _Models)
    details = {each.id: each for each in (told.data if told else ())}
    return [
        replace(model, state=_STATES.get(own.state), generates=not own.type.startswith("embedding"))
        if (own := details.get(model.id))
        else model
        for model in models
    ]


SERVER = ServerKind(
    name="LM Studio",
    owners=("organization_owner",),
    sent=lambda chunk: _read_totals(chunk, None) is not None,
    describe_models=_describe_models,
    honours=("top_k", "repetition_penalty"),
    read_totals=_read_totals,
)
