"""A server's replies with chosen rounds and times."""

from itertools import count

from msgspec.structs import replace

from draftscope.app.servers.chunks import Piece
from draftscope.app.servers.round_events import SERVER_DRAFTER, RoundWriter
from draftscope.app.servers.rounds import NEVER_TOLD, ServerRound
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import End, EngineTotals, Header, ModelInfo
from draftscope.app.trace.headers import new_signature
from draftscope.app.trace.trace import Trace

MODEL = ModelInfo("target.gguf", "llama-server", parameters=100)
_minutes = count()


def reply(rounds, *, told=True, words=None, settings=(), end=(), **header):
    """Each round is its tokens, guesses and seconds. Unless the server `told` them, the guesses are lost."""
    settings = Settings(server="http://127.0.0.1:8080", drafter=SERVER_DRAFTER, prompt="Why?").with_values(
        dict(settings)
    )
    pieces = (Piece(f" {word}".encode()) for word in words or count())
    inferred = not told and any(tokens > 1 for tokens, _, _ in rounds)
    writer = RoundWriter()
    prompt, events = writer.number([Piece(settings.prompt.encode())])
    for tokens, guesses, seconds in [(1, 0, 0.5), *rounds]:
        written = [next(pieces) for _ in range(tokens)]
        round_ = ServerRound(written, seconds, guesses if told else tokens - 1, tokens - 1, inferred=inferred)
        events += writer.write(round_, True, 0)
    minute = next(_minutes)
    fields = {"target": MODEL, "created": f"2026-01-01T{minute // 60 % 24:02}:{minute % 60:02}:00+00:00"} | header
    lacks = (*NEVER_TOLD, "prompt", "token ids", *(() if told else ("guesses",)))
    first = Header(*new_signature(), "a server", settings, MODEL, ModelInfo("the server's"), 1, prompt, lacks=lacks)
    trace = Trace.of([replace(first, **fields), *events])
    trace.append(replace(End("length", trace.text), **dict(end)))
    return trace


def plain(seconds=0.1, tokens=20, **options):
    return reply([(1, 0, seconds)] * tokens, **options)


def drafted(**options):
    """At half the speed of `plain`, with two tokens a round."""
    return reply([(3, 3, 0.4), (1, 3, 0.4)] * 5, **options)


def unstreamed(**totals):
    """`drafted`, of which the server tells only totals."""
    trace = reply([], told=False, end={"totals": EngineTotals(21, 30, 10, timed_tokens=20, seconds=4.0, **totals)})
    lacks = (*trace.header.lacks, "times", "tokens", "token counts")
    return Trace.of([replace(trace.header, lacks=lacks), *trace.events[1:]])
