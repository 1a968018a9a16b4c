"""The lab's topic, its prompts and what it has measured."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace
from psygnal import Signal

from draftscope.app.engine.options import check_options
from draftscope.app.errors import BadInputError
from draftscope.app.experiments.request import BENCHMARK_TOKENS, ExperimentRequest
from draftscope.app.library import store
from draftscope.app.library.entries import Benchmark
from draftscope.app.results import QUESTIONS, BenchRow, Result, bundled_result
from draftscope.app.servers.messages import watched_folder
from draftscope.app.session.jobs.job import Job, JobContext, Needs
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.notices import Notices
from draftscope.app.session.setup import Setup
from draftscope.app.session.training import Training
from draftscope.app.settings.prompts import Prompt, benchmark_prompts, read_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.trace import Trace
from draftscope.app.tuning.chart import chart_of
from draftscope.app.tuning.prompts import watched_prompts
from draftscope.app.tuning.results import TuneRequest, TuneResult

Source = Literal["benchmark", "typed", "watched", "file"]

BENCH, TUNE, TRAIN, CALCULATOR, LOSSLESS = "bench", "tune", "train", "calculator", "lossless"
TOPICS = QUESTIONS | {
    BENCH: "Benchmark",
    TUNE: "Which settings should I use?",
    TRAIN: "Train a head for my model",
    CALCULATOR: "Calculator (theory)",
}


def _default_tuning(settings: Settings, prompts: list[Prompt], folders: tuple[str, ...]) -> TuneRequest:
    return TuneRequest(settings, prompts, folders=folders)


def _experiment_work(name: str, request: ExperimentRequest, context: JobContext) -> Iterator[object]:
    engine = context.engine()
    from draftscope.app.experiments.bench import bench
    from draftscope.app.experiments.lab import EXPERIMENTS

    return (EXPERIMENTS | {"bench": bench})[name](engine, request, context.monitor)


def _tuning_work(request: TuneRequest, context: JobContext) -> Iterator[object]:
    engine = context.engine()
    from draftscope.app.tuning.search import tune

    if request.llama_server:
        engine.models.close()  # the user's own binary needs the memory
    return tune(engine, request, context.monitor)


def _as_result(tuning: TuneResult) -> Result:
    """To keep and to export: the chart, with the verdict and the flags as its conclusion."""
    flags = [f"{each.engine}: {each.text}" for each in tuning.flags if tuning.pays and each.text]
    return replace(chart_of(tuning), conclusion=" ".join([tuning.verdict, *flags[:1]]))


def _tuning_in(result: Result) -> TuneResult | None:
    """Results from before tuning was kept whole have only their chart."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(result.details, TuneResult)
    return None


class Lab:
    changed = Signal()

    def __init__(self, setup: Setup, jobs: Jobs, notices: Notices) -> None:
        self._setup = setup
        self._jobs = jobs
        self._notices = notices
        self.topic = next(iter(TOPICS))
        self.source: Source = "benchmark"
        self.prompts_file: Path | None = None
        self.accept_all = False
        self.benchmark: Benchmark | None = None
        self.presented: Result | None = None  # by a lesson
        self.file_prompts: list[Prompt] = []
        self.tuning: TuneResult | None = None
        self.plan_tuning: Callable[[Settings, list[Prompt], tuple[str, ...]], TuneRequest] = _default_tuning
        self.training = Training(setup, jobs, notices)
        self._group = ""
        self._measured: dict[str, Result] = {}

    def show(self, topic: str) -> None:
        self.topic = topic
        if topic == TRAIN:
            self.training.look_in_folder()
        self.changed.emit()

    def show_group(self, group: str) -> None:
        self._group = group
        self.changed.emit()

    @property
    def groups(self) -> list[str]:
        """The starts of the names of series that can be charted by kind of prompt."""
        series = self.result.series if self.result and not self.presented else []
        return list(dict.fromkeys(each.name.partition(": ")[0] + ": " for each in series if ": " in each.name))

    @property
    def group(self) -> str:
        return self._group if self._group in self.groups else ""

    def present(self, result: Result | None) -> None:
        self.presented = result
        self.changed.emit()

    def set_accept_all(self, accept_all: bool) -> None:
        self.accept_all = accept_all
        self.changed.emit()

    def set_source(self, source: Source) -> None:
        self.source = source if source != "file" or self.prompts_file else self.source
        self.changed.emit()

    def open_prompts(self, path: Path) -> None:
        with self._notices.reporting():
            self.file_prompts, self.prompts_file, self.source = read_prompts(path), path, "file"
        self.changed.emit()

    @property
    def prompts(self) -> list[Prompt]:
        if self.source == "typed":
            return [Prompt(self._setup.settings.prompt, history=self._setup.settings.history)]
        if self.source == "watched":
            return watched_prompts(watched_folder())
        return self.file_prompts if self.source == "file" else benchmark_prompts()

    def _key_of(self, topic: str) -> str:
        return f"{LOSSLESS}-broken" if topic == LOSSLESS and self.accept_all else topic

    @property
    def _key(self) -> str:
        return self._key_of(self.topic)

    @property
    def own_result(self) -> Result | None:
        return None if self.presented else self._measured.get(self._key)

    @property
    def result(self) -> Result | None:
        """What the lab's chart shows: a lesson's result, the user's own, or else the bundled one."""
        return self.presented or self.own_result or (bundled_result(self._key) if self.topic in QUESTIONS else None)

    def reopen(self, measurement: Result | Benchmark) -> None:
        if isinstance(measurement, Benchmark):
            self.benchmark = measurement
            topic = BENCH
        else:
            topic = measurement.experiment
            self.accept_all = measurement.accepts_all
            self._measured[self._key_of(topic)] = replace(measurement, details=msgspec.UNSET)
            if topic == TUNE:
                self.tuning = _tuning_in(measurement)
        self.show(topic if topic in TOPICS else self.topic)

    @property
    def settings(self) -> Settings:
        settings = self._setup.settings
        if self.topic == TUNE:
            return settings
        return replace(settings, max_new_tokens=min(settings.max_new_tokens, BENCHMARK_TOKENS))

    def run(self) -> None:
        if self.topic == TRAIN:
            self.training.start()
        else:
            self._measure()

    def _measure(self) -> None:
        key = self._key
        settings = self.settings
        latest: Result | Benchmark | None = None  # not what is on show, which the user may reopen meanwhile
        rows: list[tuple[BenchRow, str]] = []

        def add_row(row: BenchRow, trace: Trace) -> Benchmark:
            with self._notices.reporting():
                store.add_run(trace)
            rows.append((row, trace.header.run_id))
            models = (trace.header.target.name, trace.header.drafter.name, trace.header.machine)
            return Benchmark(*models, [row for row, _ in rows], [run for _, run in rows])

        def receive(messages: list[object]) -> None:
            nonlocal latest
            for message in messages:
                if isinstance(message, TuneResult):
                    self.tuning, self._measured[key] = message, _as_result(message)
                    latest = replace(self._measured[key], details=msgspec.to_builtins(message))
                elif isinstance(message, Result):
                    latest = self._measured[key] = message
                elif isinstance(message, tuple):
                    latest = self.benchmark = add_row(*message)
            self.changed.emit()

        def keep() -> None:
            with self._notices.reporting():
                if latest:
                    store.add_measurement(latest)

        with self._notices.reporting():
            if settings.server:
                raise BadInputError(
                    "The lab measures with Draftscope's own decoder. Choose a model in place of the server."
                )
            check_options(settings)
            self._notices.dismiss()
            if self.topic == TUNE:
                plan = self.plan_tuning(settings, self.prompts, tuple(self._setup.model_folders))
                task = partial(_tuning_work, plan)
                needs = Needs(settings, software=not plan.llama_server)
            else:
                task = partial(
                    _experiment_work, self.topic, ExperimentRequest(settings, self.prompts, accept_all=self.accept_all)
                )
                needs = Needs(settings)
            self._jobs.start(Job(task, receive, keep, needs=needs))
