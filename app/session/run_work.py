"""A run's work on the job's thread: decoding, and keeping each event in the library as it comes."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from draftscope.app.engine.request import Request
from draftscope.app.errors import DraftscopeError
from draftscope.app.library import store
from draftscope.app.session.jobs.job import JobContext
from draftscope.app.session.jobs.preparing import Consent, ConsentNeededError
from draftscope.app.trace.events import Event, Header


@dataclass(frozen=True)
class NotKept:
    """The library can't take the run."""

    reason: str


def kept(stream: Iterator[Event]) -> Iterator[Event | NotKept]:
    journal = None
    with ExitStack() as stack:
        for event in stream:
            try:
                if isinstance(event, Header):
                    journal = stack.enter_context(store.recording(event.run_id))
                if journal:
                    journal.write(event)
            except DraftscopeError as error:
                journal = None
                yield event
                yield NotKept(str(error))
            else:
                yield event


def _on_server(request: Request, api_key: str, context: JobContext) -> Iterator[Event]:
    """The race is on by default, so here it is only offered, after the reply. If the user agrees, both sides run."""
    from draftscope.app.servers.racing import RaceListener
    from draftscope.app.servers.runs import server_run

    warnings = []

    def agrees(warning: str) -> bool:
        warnings.append(warning)
        return context.may_reload

    yield from server_run(request, context.monitor, api_key, RaceListener(agrees, no_switch=lambda reason: None))
    if warnings and not context.may_reload:
        raise ConsentNeededError(warnings[0], "Reload and race", Consent.RELOAD)


def run_work(request: Request, api_key: str, context: JobContext) -> Iterator[Event | NotKept]:
    if request.settings.server:
        return kept(_on_server(request, api_key, context))
    context.monitor.hurried.set()
    return kept(context.engine().run(request, context.monitor, context.plan))
