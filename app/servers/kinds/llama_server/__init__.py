"""llama.cpp's server, whose running totals show each round as it happens."""

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.inference.reader import chunk_reader
from draftscope.app.servers.kind import RoundField, ServerKind
from draftscope.app.servers.kinds.llama_server.endpoints import completion_request, default_sampling
from draftscope.app.servers.kinds.llama_server.log import read_log
from draftscope.app.servers.kinds.llama_server.rounds import LlamaRoundReader
from draftscope.app.servers.kinds.llama_server.router import describe_models, load
from draftscope.app.servers.kinds.llama_server.timings import read_totals, timings_in
from draftscope.app.servers.llama_fields import sampler_fields
from draftscope.app.servers.rounds import ReplyStart, RoundReader


def _remove_timings(chunk: Body) -> bool:
    """Removes the running totals from any chunk but the last, which has them unasked."""
    choices = chunk.get("choices")
    finishes = choices is not None and (not choices or any(choice.get("finish_reason") for choice in choices))
    last = finishes or chunk.get("stop") is True or chunk.get("type") in ("response.completed", "response.incomplete")
    return not last and chunk.pop("timings", None) is not None


def _new_reader(start: ReplyStart) -> RoundReader:
    if start.streamed and timings_in(start.chunk):
        return LlamaRoundReader(tells_ids=start.has_prompt_ids and bool(start.chunk.ids))
    return chunk_reader(start)


_RUNNING_TIMINGS = RoundField("timings_per_token", remove=_remove_timings, keeps_empty_chunks=True)

SERVER = ServerKind(
    name="llama-server",
    owners=("llamacpp",),
    sent=lambda chunk: timings_in(chunk) is not None,
    describe_models=describe_models,
    load=load,
    round_fields=lambda path, body: [_RUNNING_TIMINGS] if body.get("stream") else [],
    own_sampling=sampler_fields,
    honours=("top_k", "min_p", "repetition_penalty"),
    native_request=completion_request,
    default_sampling=default_sampling,
    probe={_RUNNING_TIMINGS.name: True},
    takes_probes=True,
    probed_by_relay=True,
    closing_fields=("timings",),
    new_reader=_new_reader,
    read_totals=read_totals,
    rounds_advice=lambda streamed: "" if streamed else "For rounds, stream the reply.",
    read_log=read_log,
    log_example="draft acceptance",
)
