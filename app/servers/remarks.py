"""The remark that ends a server's trace: what its totals say beyond its rounds, and what it doesn't tell."""

from collections.abc import Collection

from draftscope.app.analysis.labels import counted
from draftscope.app.servers.totals import TotalsReader
from draftscope.app.trace.events import Detail, EngineTotals


def closing_remark(reader: TotalsReader, lacks: Collection[Detail], streamed: bool, accepted_in_rounds: int) -> str:
    told = reader.totals() or EngineTotals()
    if "guesses" not in lacks:
        unseen = (told.accepted or 0) - accepted_in_rounds
        guesses = counted(unseen, "accepted guess", "accepted guesses")
        return f"The server also counts {guesses} past the reply's end." if unseen > 0 else ""
    if told.drafted and told.accepted is not None:
        remark = f"The server tells only totals: {told.accepted:,} of {told.drafted:,} guesses were accepted."
        return f"{remark} {reader.rounds_advice(streamed)}".rstrip()
    if not streamed:
        return f"The reply came in one piece, so the server tells only its {'totals' if told.tokens else 'text'}."
    if told.tokens is None and "token counts" in lacks:
        return "This server tells its text and no more. It doesn't count its tokens, so there is no speed."
    if told.seconds and reader.estimates_first_chunk:
        return "This server counts only the whole reply. The speed takes the first chunk's tokens from its length."
    return "This server tells its tokens and their times, and no more."
