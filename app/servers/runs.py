"""A run that the user's own engine decodes."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import aclosing, closing
from functools import partial

from msgspec.structs import replace

from draftscope.app.analysis.labels import one_line
from draftscope.app.engine.options import check_options
from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError
from draftscope.app.progress import Monitor, Progress, Stage
from draftscope.app.servers.address import Address, parse_address
from draftscope.app.servers.background import produced_by
from draftscope.app.servers.chunks import Chunk
from draftscope.app.servers.client import Client, new_session
from draftscope.app.servers.faults import ProtocolError, RefusedError, ServerError, in_words
from draftscope.app.servers.kind import ServerKind, ServerRequest
from draftscope.app.servers.listing import ListedModel, listed_models
from draftscope.app.servers.model_choice import ModelChoice, on_offer
from draftscope.app.servers.racing import RaceListener, find_switch, race
from draftscope.app.servers.recognition import Catalogue, Identity, read_catalogue
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.servers.registry import PROBES
from draftscope.app.servers.round_events import SERVER_DRAFTER
from draftscope.app.servers.run_requests import openai_requests
from draftscope.app.servers.switch import NoRaceError, Switch
from draftscope.app.settings.effects import idle_setting_notes
from draftscope.app.settings.schema import Settings, check_prompt
from draftscope.app.storage.notices import notices
from draftscope.app.trace.events import End, Event
from draftscope.app.trace.trace import Trace

_Put = Callable[[Event | Progress], None]
_CATCHING_UP = "Plain decoding is catching up"


def server_run(
    request: Request, monitor: Monitor, api_key: str = "", listener: RaceListener | None = None
) -> Iterator[Event]:
    """The run's events. As with `Engine.run`, once the header is out they reach an End, even if it then raises.

    A baseline follows the End, where a request can switch the server's speculation off.
    """
    settings = request.settings
    address = parse_address(settings.server, api_key)
    check_options(settings.without_guesses() if settings.drafter == SERVER_DRAFTER else settings)
    check_prompt(settings)
    if request.branch:
        raise BadInputError("A server can't be given a guess to check. Load the model here to try your own.")
    monitor.report(f"Connecting to {address.public}")
    with closing(produced_by(partial(_run, address, request, listener or RaceListener()), monitor)) as items:
        try:
            for item in items:
                if isinstance(item, Progress):
                    monitor.listener(item)
                else:
                    yield item
        except NoRaceError as error:  # the run itself is whole
            notices.warning(str(error))


def server_catalogue(server: str, monitor: Monitor, api_key: str = "") -> Catalogue:
    """The models that a run on this server can choose among."""
    address = parse_address(server, api_key)

    async def read(put: Callable[[Catalogue], None]) -> None:
        async with new_session() as session:
            put(await read_catalogue(Client(address, session)))

    [catalogue] = produced_by(read, monitor)
    return catalogue


async def _run(address: Address, request: Request, listener: RaceListener, put: _Put) -> None:
    async with new_session() as session:
        client = Client(address, session)
        catalogue = await read_catalogue(client)
        choice = catalogue.choose(request.settings.target.strip())
        try:
            await _run_on(client, catalogue, choice, request, listener, put)
        except RefusedError as error:
            if cause := catalogue.kind.explain_refusal(str(error)):
                others = [model for model in catalogue.models if model != choice.model]
                raise RefusedError(f"{cause} {on_offer(others)}" if others else cause) from None
            if choice.model in catalogue.models or not catalogue.models:
                raise
            raise RefusedError(f"{error} {on_offer(catalogue.models)}") from None


async def _run_on(
    client: Client, catalogue: Catalogue, choice: ModelChoice, request: Request, listener: RaceListener, put: _Put
) -> None:
    settings = replace(request.settings, server=client.address.public, target=choice.name)
    identity = catalogue.identity(choice.model)
    waiting = Progress("Waiting for the server to prefill the prompt")
    if choice.model.state in ("loading", "unloaded"):
        loading = Progress(f"Waiting for the server to load {one_line(choice.name)}")
        if identity.kind.load:
            put(loading)
            await identity.kind.load(client, choice.name)
            identity = await _once_loaded(client, catalogue, choice.model)
        else:
            waiting = loading  # the run's own request makes it load
    attempts = await _attempts(client, identity.kind, settings)
    notes = (*choice.notes, *idle_setting_notes(settings))
    switch = None
    try:
        switch = await find_switch(client, identity.kind, choice.name, listener) if request.baseline else None
    except NoRaceError as error:
        notes += (str(error),)
    put(waiting)
    for attempt in attempts:
        subject = Subject(
            settings,
            identity,
            attempt.prompt,
            title=request.title,
            chat=request.chat,
            notes=(*notes, *attempt.notes),
            thinking=attempt.thinking,
        )
        try:
            events = await _record(client, attempt, subject, put)
            break
        except RefusedError:  # a strict server refuses the fields that it doesn't know
            if attempt is attempts[-1]:
                raise
    if switch:
        plain_run = partial(_plain_run, client, attempt, subject, switch, put)
        await race(Trace.of(events), switch, plain_run, put, request.skip_baseline)


async def _plain_run(client: Client, request: ServerRequest, subject: Subject, switch: Switch, put: _Put) -> Trace:
    def report(item: Event | Progress) -> None:
        if isinstance(item, Progress):
            put(Progress(_CATCHING_UP, item.fraction))

    put(Progress(_CATCHING_UP))
    return Trace.of(await _record(client, request._replace(body=switch.off(request.body)), subject, report))


async def _once_loaded(client: Client, catalogue: Catalogue, model: ListedModel) -> Identity:
    """The model's identity, with the sizes that a router lists only for those that are loaded."""
    return catalogue.identity(next((each for each in await listed_models(client) if each.id == model.id), model))


async def _attempts(client: Client, kind: ServerKind, settings: Settings) -> list[ServerRequest]:
    if kind.native_request and (native := await kind.native_request(client, settings)):
        return [native]
    rendered = await kind.rendered(client, settings) if kind.rendered and not settings.raw else None
    return openai_requests(settings, kind, PROBES, rendered)


def _with_note(event: Event, note: str) -> Event:
    return replace(event, message=f"{note} {event.message}".strip()) if isinstance(event, End) else event


async def _record(client: Client, request: ServerRequest, subject: Subject, put: _Put) -> list[Event]:
    """Puts each event as it comes, and gives them all."""
    recorder = ReplyRecorder(subject)
    live = list[Event]()
    events = list[Event]()
    last = Chunk()
    try:
        async with aclosing(request.chunks(client, request.path, request.body)) as chunks:
            async for chunk in chunks:
                last = chunk
                for event in recorder.feed(chunk):
                    live.append(event)
                    put(event)
                if recorder.started:
                    share = recorder.received / subject.settings.max_new_tokens
                    put(Progress("Decoding", min(1.0, share), stage=Stage.DECODING))
        if not (recorder.started or recorder.stop):
            raise ProtocolError("no reply")
        note = await request.closing_note(client, last) if request.closing_note else ""
        events = [_with_note(event, note) for event in recorder.finish()]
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
    return [*live, *events]
