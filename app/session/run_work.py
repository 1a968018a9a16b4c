"""A run's work on the job's thread: decoding, and keeping each event in the library as it comes."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from draftscope.app.engine.request import Request
from draftscope.app.errors import DraftscopeError
from draftscope.app.library import store
from draftscope.app.session.jobs.job import JobContext
from draftscope.app.trace.events import Event, Header


@dataclass(frozen=True)
class NotKept:
    """The library can't take the run."""

    reason: str


def _kept(stream: Iterator[Event]) -> Iterator[Event | NotKept]:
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


def run_work(request: Request, api_key: str, context: JobContext) -> Iterator[Event | NotKept]:
    if request.settings.server:
        from draftscope.app.servers.runs import server_run

        return _kept(server_run(request, context.monitor, api_key))
    context.monitor.hurried.set()
    return _kept(context.engine().run(request, context.monitor, context.plan))
