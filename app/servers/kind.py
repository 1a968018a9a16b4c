"""What a kind of server declares about itself: how it is recognized, what to ask of it, and how to read it."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from draftscope.app.servers.chunks import Body, Chunk, Piece
from draftscope.app.servers.client import Client
from draftscope.app.servers.inference.reader import chunk_reader
from draftscope.app.servers.listing import ListedModel
from draftscope.app.servers.printed import Printed
from draftscope.app.servers.rounds import ReplyStart, RoundReader
from draftscope.app.servers.switch import Switch
from draftscope.app.servers.tallies import Reading
from draftscope.app.servers.usage import UsageOptions
from draftscope.app.settings.schema import Settings
from draftscope.app.templates.template import Rendered
from draftscope.app.trace.events import EngineTotals, Stop


class ServerRequest(NamedTuple):
    """One way to ask a server for a run's reply."""

    path: str
    body: Body
    prompt: Sequence[Piece] = ()  # its tokens, if the server tells them
    notes: tuple[str, ...] = ()  # on what this request leaves out, or the server does in its own way
    thinking: bool | None = None  # where the server lets us know
    chunks: Callable[[Client, str, Body], AsyncGenerator[Chunk, None]] = Client.chunks  # sends it
    closing_note: Callable[[Client, Chunk], Awaitable[str]] | None = None  # on what only the last chunk shows


@dataclass(frozen=True)
class RoundField:
    """A field of a request that makes a server tell more of its rounds."""

    name: str
    value: object = True
    # Takes its effect out of a chunk, for a client of the relay that didn't ask, and says whether there was one.
    remove: Callable[[Body], bool] = lambda chunk: False
    keeps_empty_chunks: bool = False  # a chunk with nothing left in it would have been sent anyway
    within: str = ""  # the field of a chunk that holds its effect, perhaps beside what the client did ask for


@dataclass(frozen=True, kw_only=True)
class ServerKind:
    """A kind of server's entry in the registry."""

    name: str  # in traces

    # How it is recognized.
    owners: tuple[str, ...] = ()  # what its /v1/models gives as `owned_by`
    detect: Callable[[Client, Sequence[ListedModel]], Awaitable[bool]] | None = None  # if no kind claims the owner
    sent: Callable[[Chunk], bool] = lambda chunk: False  # whether a chunk shows that it is this kind's

    # Its models.
    # Adds what it tells in a way of its own, above all which are loaded. It must not load any.
    describe_models: Callable[[Client, Sequence[ListedModel]], Awaitable[Sequence[ListedModel]]] | None = None
    load: Callable[[Client, str], Awaitable[None]] | None = None  # returns once the model of this name is loaded
    takes_unlisted: bool = False  # it has names that it doesn't list, and refuses unknown ones itself
    explain_refusal: Callable[[str], str] = lambda message: ""  # of a model, where its own words don't say why

    # What to ask of it.
    round_fields: Callable[[str, Body], Sequence[RoundField]] = lambda path, body: ()  # in a run, and in the relay
    usage: UsageOptions = field(default_factory=UsageOptions)
    # A run's fullest OpenAI request as this kind takes it, then any lesser ones to try if that is refused.
    run_bodies: Callable[[Body], Sequence[Body]] = lambda body: [body]
    own_sampling: Callable[[Settings], Body] = lambda settings: {}  # fields that switch its further samplers off
    honours: tuple[str, ...] = ()  # the settings beyond OpenAI's API that it is known to take
    caveats: Callable[[Settings], Sequence[str]] = lambda settings: ()  # where it takes one in its own way
    # What its template makes of a run's chat, for an OpenAI request. None where this build doesn't tell.
    rendered: Callable[[Client, Settings], Awaitable[Rendered | None]] | None = None
    # A request to an endpoint of its own, which a run prefers. None where this build can't take one.
    native_request: Callable[[Client, Settings], Awaitable[ServerRequest | None]] | None = None
    default_sampling: Callable[[Client], Awaitable[Body]] | None = None  # by the names of our settings
    # How a request switches this model's speculation off. Raises NoRaceError if the model has none.
    switch: Callable[[Client, str], Awaitable[Switch]] | None = None

    # What to ask of other servers, since a proxy may hide this kind behind another name.
    probe: Body = field(default_factory=dict)  # added to the runs of every kind that takes probes
    takes_probes: bool = False
    probed_by_relay: bool = False  # the relay adds its round fields for a server of no known kind
    is_proxy: bool = False  # any kind may be behind it, so it is asked as a server of no known kind is
    closing_fields: tuple[str, ...] = ()  # it moves these from the reply's end to the chunk with the usage

    # How to read it.
    new_reader: Callable[[ReplyStart], RoundReader] = chunk_reader
    # The totals in a chunk, given how the reply ended. Tokens and times that it leaves out come from the stream.
    read_totals: Callable[[Chunk, Stop | None], EngineTotals | None] = lambda chunk, stop: None
    rounds_advice: Callable[[bool], str] = lambda streamed: ""  # how to get rounds, where it told only totals

    # How to read what it printed.
    read_log: Callable[[Printed], Iterable[Reading]] = lambda printed: ()  # each account in its log lines or metrics
    log_example: str = ""  # the words by which a user finds its line
