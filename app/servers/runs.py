"""A run that the user's own engine decodes."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import aclosing, closing
from functools import partial

from msgspec.structs import replace

from draftscope.app.engine.options import check_options
from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError
from draftscope.app.progress import Monitor, Progress, Stage
from draftscope.app.servers.address import Address, parse_address
from draftscope.app.servers.background import produced_by
from draftscope.app.servers.client import Client, new_session
from draftscope.app.servers.faults import ProtocolError, RefusedError, ServerError, in_words
from draftscope.app.servers.kind import ServerRequest
from draftscope.app.servers.recognition import identify
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.servers.registry import PROBES
from draftscope.app.servers.round_events import SERVER_DRAFTER
from draftscope.app.servers.run_requests import openai_requests
from draftscope.app.settings.schema import check_prompt
from draftscope.app.trace.events import Event

_Put = Callable[[Event | Progress], None]


def server_run(request: Request, monitor: Monitor, api_key: str = "") -> Iterator[Event]:
    """The run's events. As with `Engine.run`, once the header is out they reach an End, even if it then raises.

    A request can't switch a server's speculation off, so there is never a baseline.
    """
    settings = request.settings
    address = parse_address(settings.server, api_key)
    check_options(settings.without_guesses() if settings.drafter == SERVER_DRAFTER else settings)
    check_prompt(settings)
    if request.branch:
        raise BadInputError("A server can't be given a guess to check. Load the model here to try your own.")
    monitor.report(f"Connecting to {address.public}")
    with closing(produced_by(partial(_run, address, request), monitor)) as items:
        for item in items:
            if isinstance(item, Progress):
                monitor.listener(item)
            else:
                yield item


async def _run(address: Address, request: Request, put: _Put) -> None:
    settings = request.settings
    async with new_session() as session:
        client = Client(address, session)
        identity = await identify(client, settings.target)
        settings = replace(settings, server=address.public, target=identity.model)
        kind = identity.kind
        native = await kind.native_request(client, settings) if kind.native_request else None
        attempts = [native] if native else openai_requests(settings, kind, PROBES)
        put(Progress("Waiting for the server to prefill the prompt"))
        for attempt in attempts:
            subject = Subject(settings, identity, attempt.prompt, title=request.title, chat=request.chat)
            try:
                await _record(client, attempt, subject, put)
                return
            except RefusedError:  # a strict server refuses the fields that it doesn't know
                if attempt is attempts[-1]:
                    raise


async def _record(client: Client, request: ServerRequest, subject: Subject, put: _Put) -> None:
    recorder = ReplyRecorder(subject)
    events = list[Event]()
    try:
        async with aclosing(client.chunks(request.path, request.body)) as chunks:
            async for chunk in chunks:
                for event in recorder.feed(chunk):
                    put(event)
                if recorder.started:
                    share = recorder.received / subject.settings.max_new_tokens
                    put(Progress("Decoding", min(1.0, share), stage=Stage.DECODING))
        if not (recorder.started or recorder.stop):
            raise ProtocolError("no reply")
        events = recorder.finish()
    except asyncio.CancelledError:
        events = recorder.finish("cancelled") if recorder.started else []
        raise
    except Exception as error:
        message = in_words(client.address, error)
        events = recorder.finish("error", message) if recorder.started else []
        raise (RefusedError if isinstance(error, RefusedError) else ServerError)(message) from None
    finally:
        for event in events:
            put(event)
