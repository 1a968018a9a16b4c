"""SGLang, which counts the tokens of each chunk, and the guesses of a whole reply. It streams no ids."""

from collections.abc import Collection

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.kinds.sglang.log import read_log
from draftscope.app.servers.kinds.sglang.totals import DETAILS, read_totals
from draftscope.app.servers.listing import all_loaded
from draftscope.app.servers.usage import FINAL_USAGE, UsageOptions
from draftscope.app.settings.schema import Settings

_RUNNING_USAGE = "continuous_usage_stats"
_TOP_K_OFF = -1


def _remove_running_usage(chunk: Body, added: Collection[str]) -> bool:
    if _RUNNING_USAGE not in added or not chunk["usage"]:
        return False
    calls_tool = any("tool_calls" in (choice.get("delta") or ()) for choice in chunk["choices"])
    if calls_tool or chunk.get("object") == "text_completion":  # these come with a null when not asked
        chunk["usage"] = None
    else:
        del chunk["usage"]
    return True


def _caveats(settings: Settings) -> list[str]:
    note = "SGLang's repeat penalty counts only the reply's tokens, and not the prompt's."
    return [] if settings.repetition_penalty == 1 else [note]


SERVER = ServerKind(
    name="SGLang",
    owners=("sglang",),
    sent=lambda chunk: read_totals(chunk, None) is not None,
    describe_models=all_loaded,
    round_fields=lambda path, body: [DETAILS] if path.rstrip("/").endswith("/completions") else [],
    usage=UsageOptions((FINAL_USAGE, _RUNNING_USAGE), remove=_remove_running_usage),
    run_bodies=lambda body: [body | {"top_k": body["top_k"] or _TOP_K_OFF}],
    honours=("top_k", "min_p", "repetition_penalty"),
    caveats=_caveats,
    read_totals=read_totals,
    read_log=read_log,
    log_example="accept len",
)
