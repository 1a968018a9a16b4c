"""What a server tells of a reply as a whole, gathered from its chunks."""

from msgspec.structs import replace

from draftscope.app.servers.chunks import Chunk, may_be_one_token
from draftscope.app.servers.kind import ServerKind
from draftscope.app.trace.events import EngineTotals, Stop

_MOST_ESTIMATED = 0.25  # of a reply; beyond it, a speed would rest on the estimate


class TotalsReader:
    """The server's own totals, completed from the stream's usage and arrival times."""

    def __init__(self) -> None:
        self._telling: tuple[ServerKind, Chunk] | None = None  # the latest chunk with totals, and who sent it
        self._usage: int | None = None
        self._stop: Stop | None = None
        self._has_other_answers = False
        self._first: Chunk | None = None  # with text
        self._last_arrived = 0.0
        self._chunks = 0  # with text
        self._characters = 0
        self.first_tokens = 0  # that arrived together, in however many chunks
        self.came_at_once = False

    def feed(self, chunk: Chunk, sender: ServerKind) -> None:
        if sender.read_totals(chunk, None) is not None:
            self._telling = sender, chunk
        self._usage = chunk.token_count or self._usage
        self._stop = chunk.stop or self._stop
        self._has_other_answers |= chunk.has_other_answers
        if chunk.text:
            self._first = self._first or chunk
            self._chunks += 1
            self._characters += len(chunk.text)
        if chunk.text or chunk.stop:
            self._last_arrived = chunk.arrived

    @property
    def told(self) -> EngineTotals:
        """What the server counted itself."""
        if self._telling is None:
            return EngineTotals()
        sender, chunk = self._telling
        return sender.read_totals(chunk, self._stop) or EngineTotals()

    @property
    def tokens(self) -> int | None:
        if (told := self.told.tokens) is not None:
            return told
        return None if self._has_other_answers else self._usage

    def totals(self) -> EngineTotals | None:
        totals = replace(self.told, tokens=self.tokens)
        if totals.seconds is None:
            timed_tokens, seconds = self._timing()
            totals = replace(totals, timed_tokens=timed_tokens, seconds=seconds)
        return None if totals == EngineTotals() else totals

    def rounds_advice(self, streamed: bool) -> str:
        return self._telling[0].rounds_advice(streamed) if self._telling else ""

    @property
    def estimates_first_chunk(self) -> bool:
        """Whether the first chunk may hold more than the prefill's one token, and doesn't say."""
        first = self._first
        if first is None or self.told.seconds is not None or first.token_count or first.ids:
            return False
        return (self.tokens or 0) > self._chunks + 1 and not may_be_one_token(first.text)

    def _timing(self) -> tuple[int | None, float | None]:
        """The tokens and seconds from the first chunk's arrival to the last one's, so without the first's tokens."""
        if self.tokens is None or self._first is None or self._chunks < 2 or self.came_at_once:
            return None, None
        untimed = self._first.token_count or len(self._first.ids) or 1
        if self.estimates_first_chunk:
            share = len(self._first.text) / self._characters
            if share > _MOST_ESTIMATED:
                return None, None
            untimed = max(1, round(share * self.tokens))
        untimed = max(untimed, self.first_tokens)
        if untimed >= self.tokens:
            return None, None
        return self.tokens - untimed, round(self._last_arrived - self._first.arrived, 7)
