"""`draftscope.run`, and the models that stay loaded for it."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from draftscope.app.cli.options import check_out, check_users_files, warn_of_idle_flags
from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.scripting.arguments import options_from, settings_of
from draftscope.app.scripting.progress import watched
from draftscope.app.scripting.runs import Run
from draftscope.app.settings.schema import check_prompt
from draftscope.app.trace.events import Event
from draftscope.app.trace.file import saving
from draftscope.app.trace.trace import Trace

if TYPE_CHECKING:
    from draftscope.app.engine.engine import Engine

_turn = threading.Lock()  # calls from several threads share the models, so they take turns


@cache
def _engine() -> Engine:
    from draftscope.app.engine.engine import Engine  # only now, so that bad input is refused before torch is imported

    return Engine()


def _events(request: Request, monitor: Monitor) -> Iterator[Event]:
    if request.settings.server:
        from draftscope.app.servers.runs import server_run

        return server_run(request, monitor)
    return _engine().run(request, monitor)


def run(prompt: str | None = None, *, progress: bool = True, **options: Any) -> Run:
    """Decodes the prompt, and gives the run. The models stay loaded for the next call.

    The options are those of `draftscope run`, with underscores: `preset="light"`, `k=4`, `temperature=0.8`,
    `max_new_tokens=64`, `baseline=True`. `rule` and `drafter` also take a function, and `messages` a list.
    """
    with tempfile.TemporaryDirectory(prefix="draftscope-") as folder:
        parsed = options_from(options | {"prompt": prompt}, Path(folder))
        settings = settings_of(parsed)
        check_prompt(settings)
        warn_of_idle_flags(parsed, settings)
        if parsed.out:
            check_out(parsed.out, parsed)
        check_users_files(settings)
        events = []
        with _turn, watched(progress) as monitor, saving(parsed.out) as write:
            monitor.report("Starting")
            for event in _events(Request(settings, bool(parsed.baseline), memory=parsed.memory), monitor):
                write(event)
                events.append(event)
    return Run(Trace.of(events))


def unload() -> None:
    """Frees the memory of the models that `run` has loaded."""
    with _turn:
        if _engine.cache_info().currsize:
            _engine().models.close()
            _engine.cache_clear()
