"""Turns the chunks of one reply into trace events. What the server didn't tell is marked as lacking."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from draftscope.app import VERSION
from draftscope.app.analysis.labels import counted
from draftscope.app.servers.chunks import Chunk, Piece
from draftscope.app.servers.client import VLLM, Identity
from draftscope.app.servers.llama_rounds import LlamaRoundReader
from draftscope.app.servers.rounds import ChunkReader, RoundReader, ServerRound
from draftscope.app.servers.totals import TotalsReader
from draftscope.app.servers.vllm_rounds import VllmRoundReader
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.schema import Settings
from draftscope.app.trace import events
from draftscope.app.trace.events import (
    UNKNOWN_TOKEN,
    Caches,
    Choice,
    Detail,
    Event,
    Guess,
    ModelInfo,
    Output,
    Stop,
    Verdict,
)
from draftscope.app.trace.ids import OWN_IDS
from draftscope.app.trace.pieces import TokenTable

SERVER_DRAFTER = "server"  # no server says in time which drafter it uses
_NO_CACHES = Caches(0, None)


@dataclass(frozen=True)
class Subject:
    """What is known of a reply before it starts."""

    settings: Settings  # with `server` free of secrets
    identity: Identity
    prompt: Sequence[Piece] = ()  # if the server tells its tokens
    streamed: bool = True
    title: str = ""
    chat: events.Chat | None = None
    unset: tuple[Detail, ...] = ()  # settings that the request left to the server


class _Ids:
    """Keeps the server's id for a token where there is one, and where it stands for this text alone."""

    def __init__(self) -> None:
        self.texts: dict[int, bytes] = {UNKNOWN_TOKEN: b""}
        self.special: set[int] = set()
        self._own: dict[bytes, int] = {}

    def of(self, piece: Piece) -> int:
        if piece.id is not None and (self.texts.setdefault(piece.id, piece.text) == piece.text or piece.special):
            self.special.update([piece.id] if piece.special else [])
            return piece.id
        token = self._own.setdefault(piece.text, OWN_IDS + len(self._own))
        self.texts[token] = piece.text
        return token


class ReplyRecorder:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._reader: RoundReader | None = None
        self._ids = _Ids()
        self._ledger = TokenTable(self._ids.texts.__getitem__, self._ids.special)
        self._texts: list[str] = []
        self._model = subject.settings.target
        self._lacks: tuple[Detail, ...] | None = None  # settled once the header is out
        self._recorded_tokens = self._recorded_accepted = 0
        self.stop: Stop | None = None
        self.calls_tool = False
        self._told = TotalsReader()
        self._streamed = subject.streamed

    @property
    def started(self) -> bool:
        return self._reader is not None

    @property
    def received(self) -> int:
        """Tokens, or chunks while the server doesn't count them. Only for showing progress."""
        return self._told.tokens or len(self._texts)

    def feed(self, chunk: Chunk) -> list[Event]:
        self._note(chunk)
        if self._reader is None:
            if not (chunk.text or chunk.ids or (chunk.timings and chunk.timings.predicted_n)):
                return []
            if chunk.stop:  # it all came at once, whatever was asked for
                self._streamed = False
            self._reader = self._reader_for(chunk)
        return self._record(self._reader.feed(chunk))

    def finish(self, stop: Stop | None = None, message: str = "") -> list[Event]:
        """The rounds that were held back, and the end. With a `stop` of its own, the reply broke off."""
        self._reader = self._reader or ChunkReader(counted=False)
        recorded = self._record(self._reader.finish())
        if self._lacks is None:
            recorded += self._open()
        totals = self._told.totals()
        message = message or self._remark(totals or events.EngineTotals())
        return [*recorded, events.End(stop or self.stop or "eos", "".join(self._texts), message, totals)]

    def _note(self, chunk: Chunk) -> None:
        self._texts += [chunk.text] if chunk.text else []
        self._model = chunk.model or self._model
        self.stop, self.calls_tool = chunk.stop or self.stop, chunk.calls_tool or self.calls_tool
        self._told.feed(chunk)

    def _reader_for(self, first: Chunk) -> RoundReader:
        if first.timings and self._streamed:
            return LlamaRoundReader(tells_ids=bool(self._subject.prompt and first.ids))
        if (first.ids or first.steps or self._subject.identity.engine == VLLM) and not first.timings:
            return VllmRoundReader()
        return ChunkReader(counted=self._streamed and first.token_count is not None)

    def _remark(self, told: events.EngineTotals) -> str:
        """Whatever the server's totals say beyond the rounds."""
        assert self._lacks is not None
        if "guesses" not in self._lacks:
            unseen = (told.accepted or 0) - self._recorded_accepted
            guesses = counted(unseen, "accepted guess", "accepted guesses")
            return f"The server also counts {guesses} past the reply's end." if unseen > 0 else ""
        if told.drafted:
            remark = f"The server tells only totals: {told.accepted:,} of {told.drafted:,} guesses were accepted."
            if self._told.from_vllm:
                return f"{remark} For rounds, start vLLM with --per-request-spec-decode-metrics detailed."
            return remark if self._streamed else f"{remark} For rounds, stream the reply."
        if not self._streamed:
            return f"The reply came in one piece, so the server tells only its {'totals' if told.tokens else 'text'}."
        if told.tokens is None and "token counts" in self._lacks:
            return "This server tells its text and no more. It doesn't count its tokens, so there is no speed."
        if told.seconds and self._told.estimates_first_chunk:
            return "This server counts only the whole reply. The speed takes the first chunk's tokens from its length."
        return "This server tells its tokens and their times, and no more."

    def _open(self) -> list[Event]:
        assert self._reader is not None
        subject = self._subject
        unknown: dict[Detail, bool] = {"prompt": not subject.prompt, "times": not self._streamed}
        self._lacks = (*self._reader.lacks, *(detail for detail, lacking in unknown.items() if lacking))
        self._lacks += subject.unset
        prompt = [self._ids.of(piece) for piece in subject.prompt or [Piece(subject.settings.prompt.encode())]]
        model = self._model or "the server's model"
        header = events.Header(
            events.FORMAT,
            events.FORMAT_VERSION,
            VERSION,
            run_id=uuid.uuid4().hex[:12],
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            machine=f"{subject.identity.engine or 'a server'} at {subject.settings.server}",
            settings=replace(
                subject.settings, target=model, drafter=SERVER_DRAFTER, draft_model="", draft_int8=False, k=AUTO
            ),
            target=ModelInfo(model, subject.identity.engine, parameters=subject.identity.parameters),
            drafter=ModelInfo("not told" if "guesses" in self._lacks else "the server's"),
            vocabulary_size=subject.identity.vocabulary_size,
            prompt_ids=prompt,
            title=subject.title,
            chat=subject.chat,
            lacks=self._lacks,
        )
        return [header, *self._ledger.introduce(prompt)]

    def _record(self, rounds: list[ServerRound]) -> list[Event]:
        recorded = self._open() if rounds and self._lacks is None else []
        for round_ in rounds:
            tokens = [self._ids.of(piece) for piece in round_.tokens]
            recorded += self._ledger.introduce(tokens)
            if special := tuple(self._ids.special.intersection(tokens)):  # its text may have come with the prompt
                recorded.append(events.Pieces({}, special))
            recorded += self._events(round_, tokens)
            self._recorded_tokens += len(tokens)
            self._recorded_accepted += round_.accepted
        return recorded

    def _events(self, round_: ServerRound, tokens: list[int]) -> list[Event]:
        assert self._reader is not None
        seconds = round(round_.seconds, 7) if self._streamed else 0.0
        outputs = [Output([token], [], 0) for token in _padded(tokens, round_.drafted + 1)]
        choice = Choice(tokens[-1], None, tokens=round_.counted) if len(tokens) > round_.accepted else None
        if not self._recorded_tokens:
            assert choice is not None
            return [events.Prefill(outputs[0], choice, seconds, _NO_CACHES, self._reader.reused)]
        guessed = _padded(tokens[: round_.accepted], round_.drafted)
        judged = min(round_.drafted, len(tokens))
        guesses = [Guess(token, index - 1) for index, token in enumerate(guessed)]
        return [
            events.Drafted(SERVER_DRAFTER, guesses, 0, _NO_CACHES, merged=round_.merged),
            events.Verified(outputs, seconds, _NO_CACHES),
            events.Judged([Verdict(index, index < round_.accepted, None) for index in range(judged)], choice, 0),
            events.Committed(0, _NO_CACHES),
        ]


def _padded(tokens: list[int], length: int) -> list[int]:
    return tokens + [UNKNOWN_TOKEN] * (length - len(tokens))
