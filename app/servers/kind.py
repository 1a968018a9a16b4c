"""What a kind of server declares about itself: how it is recognized, what to ask of it, and how to read it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from draftscope.app.servers.chunks import Body, Chunk, Piece
from draftscope.app.servers.client import Client
from draftscope.app.servers.rounds import ReplyStart, RoundReader, chunk_reader
from draftscope.app.servers.usage import UsageOptions
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import EngineTotals, Stop


class ServerRequest(NamedTuple):
    """One way to ask a server for a run's reply."""

    path: str
    body: Body
    prompt: Sequence[Piece] = ()  # its tokens, if the server tells them


@dataclass(frozen=True)
class RoundField:
    """A field of a request that makes a server tell more of its rounds."""

    name: str
    value: object = True
    # Takes its effect out of a chunk, for a client of the relay that didn't ask, and says whether there was one.
    remove: Callable[[Body], bool] = lambda chunk: False
    keeps_empty_chunks: bool = False  # a chunk with nothing left in it would have been sent anyway


@dataclass(frozen=True, kw_only=True)
class ServerKind:
    """A kind of server's entry in the registry."""

    name: str  # in traces

    # How it is recognized.
    owners: tuple[str, ...] = ()  # what its /v1/models gives as `owned_by`
    detect: Callable[[Client], Awaitable[bool]] | None = None  # asks a server whose owner no kind claims
    sent: Callable[[Chunk], bool] = lambda chunk: False  # whether a chunk shows that it is this kind's

    # What to ask of it.
    round_fields: Callable[[str, Body], Sequence[RoundField]] = lambda path, body: ()  # in a run, and in the relay
    usage: UsageOptions = field(default_factory=UsageOptions)
    # A run's fullest OpenAI request as this kind takes it, then any lesser ones to try if that is refused.
    run_bodies: Callable[[Body], Sequence[Body]] = lambda body: [body]
    # A request to an endpoint of its own, which a run prefers. None where this build can't take one.
    native_request: Callable[[Client, Settings], Awaitable[ServerRequest | None]] | None = None
    default_sampling: Callable[[Client], Awaitable[Body]] | None = None  # by the names of our settings

    # What to ask of other servers, since a proxy may hide this kind behind another name.
    probe: Body = field(default_factory=dict)  # added to the runs of every kind that takes probes
    takes_probes: bool = False
    probed_by_relay: bool = False  # the relay adds its round fields for a server of no known kind
    closing_fields: tuple[str, ...] = ()  # it moves these from the reply's end to the chunk with the usage

    # How to read it.
    new_reader: Callable[[ReplyStart], RoundReader] = chunk_reader
    # The totals in a chunk, given how the reply ended. Tokens and times that it leaves out come from the stream.
    read_totals: Callable[[Chunk, Stop | None], EngineTotals | None] = lambda chunk, stop: None
    rounds_advice: Callable[[bool], str] = lambda streamed: ""  # how to get rounds, where it told only totals
