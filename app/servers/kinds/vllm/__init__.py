"""vLLM, which gives each chunk's token ids, and its rounds' counts once the reply has ended."""

from collections.abc import Callable, Collection

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.kind import RoundField, ServerKind
from draftscope.app.servers.kinds.vllm.chats import rendered, with_reasoning
from draftscope.app.servers.kinds.vllm.log import read_log
from draftscope.app.servers.kinds.vllm.rounds import VllmRoundReader
from draftscope.app.servers.kinds.vllm.steps import read_totals, sent
from draftscope.app.servers.listing import all_loaded
from draftscope.app.servers.usage import UsageOptions

_IDS = "return_token_ids"
_LOGPROBS = "logprobs"  # for each token's text


def _blanking(*names: str) -> Callable[[Body], bool]:
    """A remover that leaves a null, as vLLM does for what wasn't asked for."""

    def blank(chunk: Body) -> bool:
        found = [(part, name) for part in (chunk, *(chunk.get("choices") or ())) for name in names if part.get(name)]
        for part, name in found:
            part[name] = None
        return bool(found)

    return blank


def _round_fields(path: str, body: Body) -> list[RoundField]:
    if not path.rstrip("/").endswith("/completions") or body.get("echo"):
        return []
    return [
        RoundField(_IDS, remove=_blanking("token_ids", "prompt_token_ids")),
        RoundField(_LOGPROBS, True if "messages" in body else 0, _blanking("logprobs")),
    ]


def _remove_usage(chunk: Body, added: Collection[str]) -> bool:
    del chunk["usage"]
    return True


def _run_bodies(fullest: Body) -> list[Body]:
    body = with_reasoning(fullest)
    return [body, {name: value for name, value in body.items() if name != _LOGPROBS}]


SERVER = ServerKind(
    name="vLLM",
    owners=("vllm",),
    sent=sent,
    describe_models=all_loaded,
    round_fields=_round_fields,
    usage=UsageOptions(remove=_remove_usage),
    run_bodies=_run_bodies,
    honours=("top_k", "min_p", "repetition_penalty"),
    rendered=rendered,
    probe={_IDS: True},
    takes_probes=True,
    new_reader=VllmRoundReader,
    read_totals=read_totals,
    rounds_advice=lambda streamed: "For rounds, start vLLM with --per-request-spec-decode-metrics detailed.",
    read_log=read_log,
    log_example="SpecDecoding metrics",
)
