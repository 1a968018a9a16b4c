"""The remark that ends a server's trace: what its totals and its arrival times say, and what it doesn't tell."""

from collections.abc import Collection

from draftscope.app.analysis.labels import counted
from draftscope.app.servers.totals import TotalsReader
from draftscope.app.trace.events import Arrivals, Detail, EngineTotals

_CANT_TELL = "Can't tell the rounds"
_OF_ARRIVALS: dict[Arrivals | None, str] = {
    "rounds": "The rounds are inferred from arrival times, which don't show the rejected guesses.",
    "singly": "There are no rounds to infer: each token came alone, as in plain decoding.",
    "at once": f"{_CANT_TELL} or their times: the whole reply arrived at once, as from a proxy that buffers.",
    "buffered": f"{_CANT_TELL}: the tokens arrived in batches, as from a proxy that buffers.",
    "uneven": f"{_CANT_TELL}: the tokens that arrived together may only have been late.",
    "gathered": f"{_CANT_TELL}: the server or its parser gathers several tokens into a chunk.",
    "too few": f"{_CANT_TELL} from so few arrivals.",
    None: "",
}


def _of_totals(reader: TotalsReader, lacks: Collection[Detail], streamed: bool, inferred: bool) -> str:
    told = reader.totals() or EngineTotals()
    if told.drafted and told.accepted is not None:
        remark = f"The server tells only totals: {told.accepted:,} of {told.drafted:,} guesses were accepted."
        return remark if inferred else f"{remark} {reader.rounds_advice(streamed)}".rstrip()
    if not streamed:
        return f"The reply came in one piece, so the server tells only its {'totals' if told.tokens else 'text'}."
    if told.tokens is None and "token counts" in lacks:
        return "This server doesn't count its tokens, so there is no speed."
    if told.seconds and reader.estimates_first_chunk:
        return "This server counts only the whole reply. The speed takes the first chunk's tokens from its length."
    return ""


def closing_remark(
    reader: TotalsReader, lacks: Collection[Detail], streamed: bool, accepted_in_rounds: int, arrivals: Arrivals | None
) -> str:
    if "guesses" in lacks:
        return f"{_OF_ARRIVALS[arrivals]} {_of_totals(reader, lacks, streamed, arrivals == 'rounds')}".strip()
    unseen = (reader.told.accepted or 0) - accepted_in_rounds
    guesses = counted(unseen, "accepted guess", "accepted guesses")
    return f"The server also counts {guesses} past the reply's end." if unseen > 0 else ""
