"""Watching a user's chats: a relay on the loopback address, until it is cancelled."""

import asyncio
import logging
import os
import tempfile
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web

from draftscope.app.errors import BadInputError, Cancelled
from draftscope.app.progress import Monitor
from draftscope.app.servers.address import Address, parse_address
from draftscope.app.servers.archive import Archive
from draftscope.app.servers.background import produced_by
from draftscope.app.servers.client import new_session
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.launch import LOOPBACK
from draftscope.app.servers.messages import Listening, Remark, WatchMessage
from draftscope.app.servers.origin_check import LOOPBACK_NAMES, Allowed
from draftscope.app.servers.relay import MAX_BODY_BYTES, Relay
from draftscope.app.settings.declaration import check_range

_SHUTDOWN_SECONDS = 0.1
_silent = logging.Logger(__name__, logging.CRITICAL)  # aiohttp logs a malformed request's headers, keys and all


def watch(
    server: str,
    port: int,
    folder: Path,
    monitor: Monitor,
    api_key: str = "",
    origins: Iterable[str] = (),
    hosts: Iterable[str] = (),
    label: Callable[[], str] = lambda: "",
) -> Generator[WatchMessage, None, None]:
    """Relays until the monitor is cancelled and every open reply has its End. Port 0 takes any free one.

    `origins` and `hosts` are served beside desktop apps and the loopback address. `label` is asked as each request
    arrives, so it can change meanwhile.
    """
    address = parse_address(server, api_key)
    allowed = Allowed.of(origins, hosts)
    check_range("The port", port, 0, 65535)
    parts = urlsplit(address.root)
    if parts.hostname in LOOPBACK_NAMES and parts.port == port:
        raise BadInputError(f"The relay needs a port of its own, and {port} is the server's.")
    folder = folder.expanduser().absolute()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise BadInputError(f"Can't save chats in {folder}: {error.strerror}.") from error
    with suppress(Cancelled):
        yield from produced_by(partial(_serve, address, allowed, port, folder, label), monitor)


async def _serve(
    address: Address,
    allowed: Allowed,
    port: int,
    folder: Path,
    label: Callable[[], str],
    put: Callable[[WatchMessage], None],
) -> None:
    archive = Archive(folder, put)
    with archive.thread:
        async with new_session() as session:
            relay = Relay(address, allowed, session, archive, label)
            application = web.Application(client_max_size=MAX_BODY_BYTES)
            application.router.add_route("*", "/{path:.*}", relay.handle)
            application.on_response_prepare.append(relay.grant_access)
            runner = web.AppRunner(
                application,
                handler_cancellation=True,
                shutdown_timeout=_SHUTDOWN_SECONDS,
                access_log=None,
                logger=_silent,
            )
            await runner.setup()
            try:
                await _listen(runner, port)
                put(Listening(f"http://{LOOPBACK}:{runner.addresses[0][1]}/v1", address.public, folder))
                try:
                    await relay.identify(label())
                except ServerError as error:
                    put(Remark(str(error)))
                await asyncio.Event().wait()
            finally:
                await runner.cleanup()


async def _listen(runner: web.AppRunner, port: int) -> None:
    try:
        await web.TCPSite(runner, LOOPBACK, port).start()
    except OSError as error:
        raise BadInputError(f"Can't listen on port {port}: {os.strerror(error.errno or 0)}. Choose another.") from error
