"""A server's run against the same request with speculation off."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from draftscope.app.analysis.labels import one_line
from draftscope.app.progress import Progress
from draftscope.app.servers.client import Client
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.kind import ServerKind
from draftscope.app.servers.switch import COMPARE_BY_LABEL, NoRaceError, Switch
from draftscope.app.storage.notices import notices
from draftscope.app.trace.events import Event
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.pairing import as_baseline, is_timed
from draftscope.app.trace.trace import Trace

_POLL_SECONDS = 0.05
_PATIENCE_AFTER_STOP = 15.0  # seconds; after that, the server's next request switches it back
_UNTIMED = "The stream doesn't time the reply's tokens well enough for a race, so there is no speed-up."


def _announce(warning: str) -> bool:
    notices.warning(warning)
    return True


@dataclass(frozen=True)
class RaceListener:
    """Whoever a race is for. By default that is a user who has asked for this very race."""

    agrees: Callable[[str], bool] = _announce  # is told of the reloads before the run
    no_switch: Callable[[str], None] = notices.warning  # is told that this kind of server has none


async def find_switch(client: Client, kind: ServerKind, model: str, listener: RaceListener) -> Switch | None:
    """The switch, if the race is to go ahead. Raises NoRaceError if this model has nothing to switch."""
    if kind.switch is None:
        listener.no_switch(
            f"A request can't switch this server's speculation off, so there is no baseline. {COMPARE_BY_LABEL}"
        )
        return None
    switch = await kind.switch(client, model)
    warning = (
        f"A race with speculation off makes {kind.name} reload {one_line(model)} twice: "
        "to switch it off, and to switch it back on. Other requests wait meanwhile."
    )
    return switch if listener.agrees(warning) else None


async def _unless_skipped(work: Coroutine[Any, Any, Trace], skip: threading.Event | None) -> Trace | None:
    task = asyncio.create_task(work)
    try:
        while not (task.done() or (skip and skip.is_set())):
            await asyncio.wait([task], timeout=_POLL_SECONDS)
    finally:
        task.cancel()
        await asyncio.wait([task])
    return None if task.cancelled() else task.result()


async def _switch_back(switch: Switch) -> None:
    """It outlasts a stop by a while, so that the server is left as it was found."""
    loading = asyncio.ensure_future(switch.load_on())
    own = asyncio.current_task()
    try:
        if not (own and own.cancelling()):
            await asyncio.shield(loading)
    except ServerError as error:
        raise ServerError(f"{error} Speculation is back on with the server's next request.") from None
    finally:
        with suppress(ServerError, TimeoutError):
            await asyncio.wait_for(loading, _PATIENCE_AFTER_STOP)


def _baseline(plain: Trace, trace: Trace) -> list[Event]:
    if run_figures(plain).accepted:
        raise NoRaceError("The server still speculated when it was asked not to, so there is no speed-up.")
    if events := as_baseline(plain, trace):
        return events
    raise NoRaceError(_UNTIMED)


async def race(
    trace: Trace,
    switch: Switch,
    plain_run: Callable[[], Awaitable[Trace]],
    put: Callable[[Event | Progress], None],
    skip: threading.Event | None,
) -> None:
    """Gives a finished run its baseline, or raises NoRaceError. Each load is a request of its own, and isn't timed."""

    async def switched_off() -> Trace:
        put(Progress("Waiting for the server to load the model with speculation off"))
        await switch.load_off()
        return await plain_run()

    if not is_timed(trace):
        raise NoRaceError(_UNTIMED)
    try:
        if plain := await _unless_skipped(switched_off(), skip):
            for event in _baseline(plain, trace):
                put(event)
    except ServerError as error:
        raise ServerError(f"The run with speculation off failed. {error}") from None
    finally:
        put(Progress("Waiting for the server to load the model with speculation back on"))
        await _switch_back(switch)
