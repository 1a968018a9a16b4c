"""SGLang, which counts the tokens of each chunk. It refuses to give their ids in a stream."""

from collections.abc import Collection

from draftscope.app.servers.chunks import Body
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.usage import FINAL_USAGE, UsageOptions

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


SERVER = ServerKind(
    name="SGLang",
    owners=("sglang",),
    usage=UsageOptions((FINAL_USAGE, _RUNNING_USAGE), remove=_remove_running_usage),
    run_bodies=lambda body: [body | {"top_k": body["top_k"] or _TOP_K_OFF}],
)
