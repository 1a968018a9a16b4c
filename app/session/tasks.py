"""What the session has done on the worker thread."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from draftscope.app.drafters.registry import check_drafter
from draftscope.app.engine.options import SETTINGS, applies
from draftscope.app.engine.request import Request
from draftscope.app.engine.worker import GetEngine, Task
from draftscope.app.errors import DraftscopeError
from draftscope.app.experiments.request import ExperimentRequest
from draftscope.app.library import store
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Event, Header
from draftscope.app.tuning.results import TuneRequest


@dataclass(frozen=True)
class NotKept:
    """The library can't take the run."""

    reason: str


@dataclass(frozen=True)
class Needs:
    """What a job needs on this machine, and what the user has agreed to for it."""

    settings: Settings  # which name its models
    back_end: bool = True  # false if another program runs them
    may_install: bool = False
    may_download: bool = False


@dataclass(frozen=True)
class NeedsDownload:
    sizes: dict[str, int]  # bytes by model


@dataclass(frozen=True)
class NeedsSoftware:
    problem: str
    installable: bool


def models_of(settings: Settings) -> list[str]:
    chosen = (each for each in SETTINGS.values() if each.path == "model" and applies(each, settings))
    return [] if settings.server else [name for each in chosen if (name := settings.value(each).strip())]


def once_prepared(needs: Needs, task: Task) -> Task:
    """Ends with a question in place of the task, if that needs an installation or a download that isn't agreed."""

    def guarded(get_engine: GetEngine, monitor: Monitor) -> Iterator[object]:
        from draftscope.app.models import prerequisites  # the hub's client is slow to import

        monitor.report("Looking for the models")
        models = models_of(needs.settings)
        if needs.back_end and (problem := prerequisites.missing_software(models)):
            if not needs.may_install:
                yield NeedsSoftware(problem, prerequisites.install.can_install())
                return
            prerequisites.install.install(monitor)
        if not needs.may_download and (sizes := prerequisites.missing_downloads(models, monitor)):
            check_drafter(needs.settings, monitor)
            yield NeedsDownload(sizes)
        else:
            yield from task(get_engine, monitor)

    return guarded


def _kept(stream: Iterator[Event]) -> Iterator[object]:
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


def run_task(request: Request, api_key: str = "") -> Task:
    def task(get_engine: GetEngine, monitor: Monitor) -> Iterator[object]:
        if request.settings.server:
            from draftscope.app.servers.runs import server_run

            return _kept(server_run(request, monitor, api_key))
        return _kept(get_engine().run(request, monitor))

    return task


def experiment_task(name: str, plan: ExperimentRequest) -> Task:
    def task(get_engine: GetEngine, monitor: Monitor) -> Iterator[object]:
        engine = get_engine()
        from draftscope.app.experiments.bench import bench
        from draftscope.app.experiments.lab import EXPERIMENTS

        return (EXPERIMENTS | {"bench": bench})[name](engine, plan, monitor)

    return task


def tuning_task(plan: TuneRequest) -> Task:
    def task(get_engine: GetEngine, monitor: Monitor) -> Iterator[object]:
        engine = get_engine()
        from draftscope.app.tuning.search import tune

        if plan.llama_server:
            engine.models.close()  # the user's own binary needs the memory
        return tune(engine, plan, monitor)

    return task
