"""Turns the chunks of one reply into trace events. What the server didn't tell is marked as lacking."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from draftscope.app.servers.chunks import Chunk, Piece
from draftscope.app.servers.inference.reader import ChunkReader
from draftscope.app.servers.loading_notes import LoadingNotes
from draftscope.app.servers.recognition import Identity
from draftscope.app.servers.remarks import closing_remark
from draftscope.app.servers.reply_message import MessageBuilder
from draftscope.app.servers.reply_parts import Content, parts_in
from draftscope.app.servers.round_events import SERVER_DRAFTER, RoundWriter
from draftscope.app.servers.rounds import ReplyStart, RoundReader, ServerRound
from draftscope.app.servers.totals import TotalsReader
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.schema import Settings
from draftscope.app.trace import events
from draftscope.app.trace.events import UNNAMED_MODEL, Detail, Event, ModelInfo, Stop
from draftscope.app.trace.headers import new_signature

_MOST_HELD = 3  # chunks that one token can give before its last: reasoning, content and a call's name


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
    notes: tuple[str, ...] = ()  # about the run, such as a setting that this server ignores
    thinking: bool | None = None  # None if the request left it to the server
    label: str = ""


class ReplyRecorder:
    """Builds the events of one reply as its chunks arrive."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._reader: RoundReader | None = None
        self._rounds = RoundWriter()
        self._texts: list[str] = []
        self._model = subject.settings.target
        self._lacks: tuple[Detail, ...] | None = None  # settled once the header is out
        self.stop: Stop | None = None
        self._notes = LoadingNotes()
        self._held: list[Chunk] = []  # the first, until one shows which kind of server sent them
        self._message = MessageBuilder()
        self._totals = TotalsReader()
        self._streamed = subject.streamed

    @property
    def started(self) -> bool:
        return self._reader is not None or bool(self._held)

    @property
    def received(self) -> int:
        """Tokens, or chunks while the server doesn't count them. Only for showing progress."""
        return self._totals.tokens or len(self._texts)

    def feed(self, chunk: Chunk) -> list[Event]:
        return [event for own in self._notes.without(chunk) for event in self._feed(own)]

    def finish(self, stop: Stop | None = None, message: str = "") -> list[Event]:
        """The rounds that were held back, and the end. With a `stop` of its own, the reply broke off."""
        recorded = self._start(self._held[0]) if self._held else []
        self._reader = self._reader or ChunkReader(counted=False)
        recorded += self._record(self._reader.finish(), self._reader)
        if self._lacks is None:
            recorded += self._open(self._reader)
        arrivals = self._reader.arrivals if self._streamed else None
        self._totals.came_at_once = arrivals == "at once"
        lacks = self._lacks or ()
        end = events.End(
            stop or self.stop or "eos",
            "".join(self._texts),
            message or closing_remark(self._totals, lacks, self._streamed, self._rounds.accepted, arrivals),
            self._totals.totals(),
            self._message.message(),
            arrivals=arrivals,
        )
        return [*recorded, end]

    def _feed(self, chunk: Chunk) -> list[Event]:
        sender = self._subject.identity.sender_of(chunk)
        self._totals.feed(chunk, sender)
        self._note(chunk)
        if self._reader is not None:
            return self._record(self._reader.feed(chunk), self._reader)
        if not (chunk.text or chunk.ids or self._totals.told.tokens):
            return []
        if chunk.stop and not self._held:  # it all came at once, whatever was asked for
            self._streamed = False
        self._held.append(chunk)
        if sender.sent(chunk) and not chunk.stop:
            return self._start(chunk)
        return [] if self._may_precede_totals(chunk) else self._start(self._held[0])

    def _may_precede_totals(self, chunk: Chunk) -> bool:
        """A chat parser can cut one token's text into several chunks, and only the last of them has the totals."""
        answers = any(isinstance(part, Content) and part.text.strip() for part in parts_in(chunk))
        return bool(chunk.text) and self._streamed and not (answers or chunk.stop) and len(self._held) <= _MOST_HELD

    def _start(self, telling: Chunk) -> list[Event]:
        """Chooses the reader by one of the held chunks, and gives it all of them."""
        sender = self._subject.identity.sender_of(telling)
        reader = sender.new_reader(ReplyStart(telling, self._streamed, bool(self._subject.prompt)))
        self._reader = reader
        held = self._held
        self._held = []
        return self._record([round_ for chunk in held for round_ in reader.feed(chunk)], reader)

    def _note(self, chunk: Chunk) -> None:
        if chunk.text:
            self._texts.append(chunk.text)
        self._model = chunk.model or self._model
        self.stop = chunk.stop or self.stop
        for part in parts_in(chunk):
            self._message.add(part)

    def _open(self, reader: RoundReader) -> list[Event]:
        subject = self._subject
        unknown: dict[Detail, bool] = {"prompt": not subject.prompt, "times": not self._streamed}
        self._lacks = (*reader.lacks, *(detail for detail, lacking in unknown.items() if lacking))
        self._lacks += subject.unset
        prompt, introduced = self._rounds.number(subject.prompt or [Piece(subject.settings.prompt.encode())])
        model = self._model or UNNAMED_MODEL
        header = events.Header(
            *new_signature(),
            machine=f"{subject.identity.kind.name or 'a server'} at {subject.settings.server}",
            settings=replace(
                subject.settings, target=model, drafter=SERVER_DRAFTER, draft_model="", draft_int8=False, k=AUTO
            ),
            target=ModelInfo(
                model, subject.identity.kind.name, parameters=subject.identity.parameters, notes=subject.notes
            ),
            drafter=ModelInfo("not told" if "guesses" in self._lacks else "the server's"),
            vocabulary_size=subject.identity.vocabulary_size,
            prompt_ids=prompt,
            title=subject.title,
            chat=subject.chat,
            lacks=self._lacks,
            thinking=subject.thinking,
            label=subject.label,
        )
        return [header, *introduced]

    def _record(self, rounds: list[ServerRound], reader: RoundReader) -> list[Event]:
        recorded = self._open(reader) if rounds and self._lacks is None else []
        self._totals.first_tokens += sum(each.accepted + each.counted for each in rounds if each.untimed)
        for round_ in rounds:
            recorded += self._rounds.write(round_, self._streamed, reader.reused)
        return recorded
