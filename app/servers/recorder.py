"""Turns the chunks of one reply into trace events. What the server didn't tell is marked as lacking."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from app import VERSION
from app.servers.chunks import Chunk, Piece
from app.servers.client import VLLM, Identity
from app.servers.llama_rounds import LlamaRoundReader
from app.servers.rounds import RoundReader, ServerRound
from app.servers.vllm_rounds import VllmRoundReader
from app.settings.declaration import AUTO
from app.settings.schema import Settings
from app.trace import events
from app.trace.events import UNKNOWN_TOKEN, Caches, Choice, Detail, Event, Guess, ModelInfo, Output, Stop, Verdict
from app.trace.ids import OWN_IDS
from app.trace.pieces import PieceLedger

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
        self._ledger = PieceLedger(self._ids.texts.__getitem__, self._ids.special)
        self._texts: list[str] = []
        self._model = subject.settings.target
        self._lacks: tuple[Detail, ...] | None = None  # settled once the header is out
        self._recorded_tokens = self._recorded_accepted = 0
        self.stop: Stop | None = None
        self.calls_tool = False
        # The server's own totals, where it tells them.
        self.tokens: int | None = None
        self.drafted: int | None = None
        self.accepted: int | None = None
        self.seconds: float | None = None

    @property
    def started(self) -> bool:
        return self._reader is not None

    @property
    def received(self) -> int:
        return len(self._texts)

    def feed(self, chunk: Chunk) -> list[Event]:
        self._note(chunk)
        if self._reader is None:
            if not (chunk.text or chunk.ids or (chunk.timings and chunk.timings.predicted_n)):
                return []
            self._reader = self._reader_for(chunk)
        return self._record(self._reader.feed(chunk))

    def finish(self, stop: Stop | None = None, message: str = "") -> list[Event]:
        """The rounds that were held back, and the end. With a `stop` of its own, the reply broke off."""
        self._reader = self._reader or RoundReader()
        recorded = self._record(self._reader.finish())
        if self._lacks is None:
            recorded += self._open()
        return [*recorded, events.End(stop or self.stop or "eos", "".join(self._texts), message or self._remark())]

    def _note(self, chunk: Chunk) -> None:
        self._texts += [chunk.text] if chunk.text else []
        self._model = chunk.model or self._model
        self.stop, self.calls_tool = chunk.stop or self.stop, chunk.calls_tool or self.calls_tool
        self.tokens = chunk.token_count or self.tokens
        if timings := chunk.timings:
            self.tokens, self.seconds = timings.predicted_n, timings.predicted_ms / 1000
            self.drafted, self.accepted = timings.draft_n, timings.draft_n_accepted
        if steps := chunk.steps:
            self.drafted = steps.num_draft_tokens or sum(steps.per_step_drafted or ())
            self.accepted = steps.num_accepted_draft_tokens or sum(steps.per_step_accepted or ())

    def _reader_for(self, first: Chunk) -> RoundReader:
        if first.timings and self._subject.streamed:
            return LlamaRoundReader(tells_ids=bool(self._subject.prompt and first.ids))
        by_vllm = (first.ids or first.steps or self._subject.identity.engine == VLLM) and not first.timings
        return VllmRoundReader() if by_vllm else RoundReader()

    def _remark(self) -> str:
        """Whatever the server's totals say beyond the rounds."""
        assert self._lacks is not None
        if "guesses" not in self._lacks:
            unseen = (self.accepted or 0) - self._recorded_accepted
            return f"The server also counts {unseen:,} accepted guesses past the reply's end." if unseen > 0 else ""
        if self.drafted:
            remedy = "start vLLM with --per-request-spec-decode-metrics detailed"
            return (
                f"The server tells only totals: {self.accepted:,} of {self.drafted:,} guesses were accepted. "
                f"For rounds, {remedy if self._subject.streamed and self.seconds is None else 'stream the reply'}."
            )
        if not self._subject.streamed:
            return "The reply wasn't streamed, so the server tells no more than its text."
        remark = "This server tells its tokens and their times, and no more."
        if self.tokens and self.tokens > self._recorded_tokens + 1:  # the token that ends a reply is never sent
            remark += (
                f" It sent {self.tokens:,} tokens in {self._recorded_tokens:,} pieces, which stand for tokens here."
            )
        return remark

    def _open(self) -> list[Event]:
        assert self._reader is not None
        subject = self._subject
        unknown: dict[Detail, bool] = {"prompt": not subject.prompt, "times": not subject.streamed}
        self._lacks = (*self._reader.lacks, *(detail for detail, lacking in unknown.items() if lacking))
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
        seconds = round(round_.seconds, 7) if self._subject.streamed else 0.0
        outputs = [Output([token], [], 0) for token in _padded(tokens, round_.drafted + 1)]
        choice = Choice(tokens[-1], None) if len(tokens) > round_.accepted else None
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
