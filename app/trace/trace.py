"""A run's events, checked as they arrive. It only ever grows, so any earlier state can be looked up."""

from bisect import bisect_right
from collections.abc import Iterable

from draftscope.app.errors import BadInputError
from draftscope.app.trace import events
from draftscope.app.trace.events import Detail, Event, Header, Output
from draftscope.app.trace.lent_plain import LentPlain
from draftscope.app.trace.metrics import Totals, plain_tokens_per_s, ratio
from draftscope.app.trace.rounds import Round, TokenRef

_OF_CHUNKS: frozenset[Detail] = frozenset({"tokens", "token counts"})


class InconsistentTraceError(BadInputError):
    """An event doesn't fit those before it."""


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise InconsistentTraceError(complaint)


def _check_output(output: Output, header: Header) -> None:
    size = 0 if "probabilities" in header.lacks else len(output.tokens)
    _require(len(output.p) == size and (output.q is None or len(output.q) == size), "candidates lack probabilities")


def _check_odds(odds: events.Odds | None) -> None:
    _require(odds is None or len(odds.tokens) == len(odds.probabilities), "candidates lack probabilities")


class Trace:
    """One run: its header, its rounds and their running totals."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self.lacks = frozenset(header.lacks)  # less whatever the end makes up for
        self.events: list[Event] = [header]
        self.pieces: dict[int, bytes] = {events.UNKNOWN_TOKEN: b""}
        self.special: set[int] = set()
        self.prefill: events.Prefill | None = None
        self.rounds: list[Round] = []
        self.totals = [Totals()]  # after 0, 1, 2... whole rounds
        self.tokens: list[int] = []
        self.rejections: list[int] = []  # the rounds that had one
        self.end: events.End | None = None
        self.baseline: events.Baseline | None = None
        self.paired_s = [0.0]  # the time of the first 0, 1, 2... paired passes
        self.plain_is_stand_in = False
        self.lent_plain: LentPlain | None = None  # set by the window; no event holds it
        self.widths: events.Widths | None = None
        self.cut_short = False
        self.rounds_inferred = False  # from a server's arrival times
        self.steps = 1  # the positions that a cursor can take

    @classmethod
    def of(cls, stream: Iterable[Event]) -> "Trace":
        iterator = iter(stream)
        header = next(iterator)
        assert isinstance(header, Header)
        trace = cls(header)
        for event in iterator:
            trace.append(event)
        return trace

    def append(self, event: Event) -> None:
        match event:
            case events.Drafted():
                self._add_drafted(event)
            case events.Verified():
                self._add_verified(event)
            case events.Judged():
                self._add_judged(event)
            case events.Committed():
                self._add_committed(event)
            case events.Pieces():
                for token, piece in event.pieces.items():
                    self.pieces[token] = piece.encode() if isinstance(piece, str) else bytes(piece)
                self.special.update(event.special)
            case events.Prefill():
                self._add_prefill(event)
            case events.End():
                _require(self.end is None, "the run ends twice")
                self.drop_unfinished_round()
                self.end = event
                self.steps += 1
                if self._has_a_chunk_a_token(event):
                    self.lacks -= _OF_CHUNKS
                if event.arrivals == "at once":
                    self.lacks |= {"times"}
            case events.Paired():
                self.paired_s.append(self.paired_s[-1] + event.seconds)
                self.plain_is_stand_in = event.stand_in
            case events.Widths():
                self.widths = event
            case events.Baseline():
                _require(len(event.seconds) == len(event.token_ids) - 1, "the plain run lacks times for its tokens")
                self._require_pieces(event.token_ids)
                self.baseline = event
            case _:
                raise InconsistentTraceError("there is a second header")
        self.events.append(event)

    def _has_a_chunk_a_token(self, end: events.End) -> bool:
        """Whether each chunk held one token. The token that ends a reply is counted, and never sent."""
        if end.totals is None or end.totals.tokens is None or self.first_choice is None:
            return False
        unsent = end.totals.tokens - len(self.tokens)
        singly = self.first_choice.tokens + self.totals[-1].counted_tokens == len(self.tokens)
        return singly and (unsent == 0 or (unsent == 1 and end.stop == "eos" and self.whole_rounds > 0))

    def _require_pieces(self, tokens: Iterable[int]) -> None:
        _require(all(token in self.pieces for token in tokens), "a token has no text")

    def _open_round(self, phases_done: int) -> Round:
        in_order = self.rounds and self.end is None and self.steps - 2 - 4 * self.whole_rounds == phases_done
        _require(in_order, "a round's phases are out of order")
        return self.rounds[-1]

    def _add_prefill(self, event: events.Prefill) -> None:
        _require(self.prefill is None and self.end is None, "the prefill is out of place")
        _require((event.output is None) == (event.choice is None), "the prefill's token and its output don't match")
        first = [event.choice.token] if event.choice else []
        if event.output:
            _check_output(event.output, self.header)
        self._require_pieces([*self.header.prompt_ids, *first])
        self.prefill = event
        self.tokens += first
        self.steps += 1

    def _add_drafted(self, event: events.Drafted) -> None:
        between_rounds = self.prefill and self.end is None and len(self.rounds) == self.whole_rounds
        _require(between_rounds, "a round's phases are out of order")
        known = len(self.header.prompt_ids) + len(self.tokens)
        for index, guess in enumerate(event.guesses):
            _require(-1 <= guess.parent < index, "a guess follows one that doesn't precede it")
            _require(guess.token in self.pieces, "a token has no text")
            _require(guess.source is None or guess.source < known + index, "a guess was copied from nowhere")
            _require(guess.q or not guess.drawn, "a drawn guess has no probability")
            _check_odds(guess.odds)
        self.rounds.append(Round(event))
        self.rounds_inferred |= event.inferred
        self.steps += 1

    def _add_verified(self, event: events.Verified) -> None:
        round_ = self._open_round(1)
        _require(len(event.outputs) == len(round_.guesses) + 1, "the pass's outputs don't match its guesses")
        for output in event.outputs:
            _check_output(output, self.header)
        self.rounds[-1] = Round(round_.drafted, event)
        self.steps += 1

    def _add_judged(self, event: events.Judged) -> None:
        round_ = self._open_round(2)
        guesses = round_.guesses
        tip = -1
        previous = -1
        for verdict in event.verdicts:
            on_path = previous < verdict.guess < len(guesses) and guesses[verdict.guess].parent == tip
            _require(on_path, "a verdict is on a guess that wasn't up for judging")
            previous = verdict.guess
            tip = verdict.guess if verdict.accepted else tip
        _require(event.choice or tip >= 0, "a round emits nothing")
        _require(len(event.prefixes) in (0, len(guesses)), "a block's tests don't match its guesses")
        if event.choice:
            _require(event.choice.token in self.pieces, "a token has no text")
            _check_odds(event.choice.residual)
        if not all(verdict.accepted for verdict in event.verdicts):
            self.rejections.append(len(self.rounds) - 1)
        self.rounds[-1] = Round(round_.drafted, round_.verified, event)
        self.steps += 1

    def _add_committed(self, event: events.Committed) -> None:
        drafted, verified, judged, _ = self._open_round(3)
        round_ = self.rounds[-1] = Round(drafted, verified, judged, event)
        timed = self.whole_rounds >= self.inherited_rounds and not drafted.untimed
        self.totals.append(self.totals[-1].plus(round_, timed))
        self.tokens += round_.emitted
        self.steps += 1

    def drop_unfinished_round(self) -> None:
        if len(self.rounds) > self.whole_rounds:
            unfinished = self.rounds.pop()
            self.steps = 2 + 4 * self.whole_rounds
            if unfinished.rejected:
                self.rejections.pop()
            tail = self.events[-8:]
            self.events[-8:] = [event for event in tail if not any(event is part for part in unfinished)]

    @property
    def whole_rounds(self) -> int:
        return len(self.totals) - 1

    @property
    def finished(self) -> bool:
        """Whether the run came to its own end, and was neither stopped nor cut off."""
        return self.end is not None and self.end.stop not in events.UNFINISHED_STOPS

    @property
    def arrived_singly(self) -> bool:
        """Whether a server that tells no rounds sent every token alone, so that no guess can have been accepted."""
        return self.end is not None and self.end.arrivals == "singly"

    @property
    def first_choice(self) -> events.Choice | None:
        """The token that the prefill gave, if it gave one."""
        return self.prefill.choice if self.prefill else None

    def tokens_after(self, rounds: int) -> int:
        """The output's length after so many whole rounds."""
        return self.totals[rounds].emitted + (1 if self.first_choice else 0)

    @property
    def inherited_rounds(self) -> int:
        return self.header.parent.rounds if self.header.parent else 0

    @property
    def plain_speed(self) -> float | None:
        return self.plain_speed_after(self.whole_rounds)

    def plain_speed_after(self, rounds: int) -> float | None:
        """Tokens a second: of the passes paired with these rounds, else of a plain run that was timed apart."""
        if passes := min(len(self.paired_s) - 1, max(1, rounds - self.inherited_rounds)):
            return ratio(passes, self.paired_s[passes])
        if self.baseline:
            return plain_tokens_per_s(self.baseline)
        return self.lent_plain.tokens_per_s if self.lent_plain else None

    def locate(self, position: int) -> TokenRef:
        """The committed token at this position of the output."""
        index = bisect_right(range(len(self.totals)), position, key=self.tokens_after) - 1
        if index < 0:
            return TokenRef(-1, "output", 0)
        round_ = self.rounds[index]
        offset = position - self.tokens_after(index)
        path = round_.path
        return (
            TokenRef(index, "guess", path[offset])
            if offset < len(path)
            else TokenRef(index, "output", round_.final_row)
        )

    def output_behind(self, ref: TokenRef) -> Output | None:
        """The target's distribution at this token's position, once it has been computed."""
        if ref.round < 0:
            return self.prefill.output if self.prefill and ref.kind == "output" else None
        round_ = self.rounds[ref.round]
        row = round_.guesses[ref.slot].parent + 1 if ref.kind == "guess" else ref.slot
        return round_.verified.outputs[row] if round_.verified else None

    def text_of(self, tokens: Iterable[int]) -> str:
        return self.spelled(token for token in tokens if token not in self.special)

    def spelled(self, tokens: Iterable[int]) -> str:
        """Their text, with the special tokens."""
        return b"".join(self.pieces.get(token, b"") for token in tokens).decode(errors="replace")

    @property
    def text(self) -> str:
        return self.end.text if self.end else self.text_of(self.tokens)
