"""SGLang's counts of a reply's guesses. A stream has them in a chunk of their own, before the usage."""

from msgspec import Struct

from draftscope.app.servers.chunks import Body, Chunk, Count
from draftscope.app.servers.kind import RoundField
from draftscope.app.trace.events import EngineTotals, Stop

_EXTENSION = "sglext"


class _Details(Struct):
    spec_num_proposed_drafts: Count = 0
    spec_num_correct_drafts: Count = 0
    spec_verify_ct: Count = 0


class _Extension(Struct):
    spec_tokens_details: _Details | list[_Details] | None = None  # a list for several answers


class _Fields(Struct):
    sglext: _Extension | None = None


def read_totals(chunk: Chunk, stop: Stop | None) -> EngineTotals | None:
    extension = chunk.read(_Fields).sglext
    details = extension.spec_tokens_details if extension else None
    if not isinstance(details, _Details):
        return None
    return EngineTotals(
        drafted=details.spec_num_proposed_drafts,
        accepted=details.spec_num_correct_drafts,
        rounds=details.spec_verify_ct or None,
    )


def _remove_details(chunk: Body) -> bool:
    if (chunk.get(_EXTENSION) or {}).pop("spec_tokens_details", None) is None:
        return False
    if not chunk[_EXTENSION]:
        del chunk[_EXTENSION]
    return True


DETAILS = RoundField("return_spec_tokens_details", remove=_remove_details, within=_EXTENSION)
