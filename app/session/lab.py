"""The lab's topic, its prompts and what it has measured."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace
from psygnal import Signal

from draftscope.app.engine.options import check_options
from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.experiments import kernels
from draftscope.app.experiments.bench import bench
from draftscope.app.experiments.experiment import Experiment, ExperimentContext
from draftscope.app.experiments.kernel_offer import offered_request
from draftscope.app.experiments.registry import EXPERIMENTS
from draftscope.app.experiments.request import BENCHMARK_TOKENS, ExperimentRequest
from draftscope.app.library import store
from draftscope.app.library.entries import Benchmark
from draftscope.app.results import BenchRow, Result, bundled_names, bundled_result
from draftscope.app.servers.messages import watched_folder
from draftscope.app.session.forecasting import Forecasting
from draftscope.app.session.jobs.job import Job, JobContext, Needs
from draftscope.app.session.jobs.jobs import Jobs
from draftscope.app.session.notices import Notices
from draftscope.app.session.playback import Playback
from draftscope.app.session.setup import Setup
from draftscope.app.session.training import Training
from draftscope.app.session.tuning import TuningChoices, as_result, tuning_in
from draftscope.app.session.workload import Workload
from draftscope.app.settings.prompts import Prompt, benchmark_prompts, read_prompts
from draftscope.app.settings.schema import Settings
from draftscope.app.storage.files import write_atomically
from draftscope.app.trace.trace import Trace
from draftscope.app.tuning.prompts import watched_prompts
from draftscope.app.tuning.report import report_html
from draftscope.app.tuning.results import TUNE, TuneRequest, TuneResult

Source = Literal["benchmark", "typed", "watched", "file"]

Sent = TypeVar("Sent")

FORECAST = "forecast"
BENCH = "bench"
TRAIN = "train"
WILL_IT_PAY = "Will it pay?"

_FORMER_TOPICS = {"calculator": FORECAST, "sweep": TUNE, "drafters": TUNE}  # that preferences may still name


@dataclass(frozen=True)
class Topic:
    """An experiment, or a page of its own. Topics with one title are ways to answer it, and share an entry."""

    title: str
    start: Callable[[], None] | None = None  # what Run does
    opened: Callable[[], None] = lambda: None
    keeps_sampling: bool = False  # watched chats can run as they were sampled
    takes_accept_all: bool = False


def _bench_work(request: ExperimentRequest, context: JobContext) -> Iterator[tuple[BenchRow, Trace]]:
    assert context.plan is not None
    return bench(ExperimentContext(context.engine(), request, context.plan, context.monitor))


def _tuning_work(request: TuneRequest, context: JobContext) -> Iterator[TuneResult]:
    engine = context.engine()
    from draftscope.app.tuning.search import tune

    return tune(engine, request, context.monitor)


def _key(topic: str, accepts_all: bool) -> str:
    """What a result is held under, which is also the name of its bundled counterpart."""
    return f"{topic}-broken" if accepts_all else topic


class Lab:
    """The lab's state. Each topic starts its own job, whose last result goes into the library."""

    changed = Signal()

    def __init__(self, setup: Setup, playback: Playback, jobs: Jobs, notices: Notices) -> None:
        self._setup = setup
        self._jobs = jobs
        self._notices = notices
        self.training = Training(setup, jobs, notices)
        self.forecasting = Forecasting(playback, jobs, notices)
        experiments = {
            name: Topic(each.question, partial(self._start_experiment, each), takes_accept_all=each.takes_accept_all)
            for name, each in EXPERIMENTS.items()
            if each.has_topic
        }
        self.topics = {
            FORECAST: Topic(WILL_IT_PAY),
            TUNE: Topic(WILL_IT_PAY, self._start_tuning, keeps_sampling=True),
            BENCH: Topic(WILL_IT_PAY, self._start_bench),
            **experiments,
            TRAIN: Topic("Train a head for my model", self.training.start, self.training.look_in_folder),
        }
        self.topic = FORECAST
        self.entries: dict[str, str] = {}  # the list: each title, with the topic that it was last shown as
        for name, topic in self.topics.items():
            self.entries.setdefault(topic.title, name)
        self.workload = Workload()
        self.source: Source = "benchmark"
        self.prompts_file: Path | None = None
        self.accept_all = False
        self.benchmark: Benchmark | None = None
        self.presented: Result | None = None  # by a lesson
        self.without_topic: Result | None = None  # from the library, and on show in place of the topic
        self.file_prompts: list[Prompt] = []
        self.tuning: TuneResult | None = None
        self.tuning_choices = TuningChoices()
        self._group = ""
        self._measured: dict[str, Result] = {}
        self._offered: tuple[str, ExperimentRequest | None] = ("", None)  # for the run with this id

    def show(self, topic: str) -> None:
        """Goes to a topic. A stored name may be of one that this version lacks, and then the present one stays."""
        topic = _FORMER_TOPICS.get(topic, topic)
        if topic in self.topics:
            self.topic = topic
            self.without_topic = None
            self.entries[self.topics[topic].title] = topic
            self.topics[topic].opened()
        self.changed.emit()

    def show_group(self, group: str) -> None:
        self._group = group
        self.changed.emit()

    @property
    def groups(self) -> list[str]:
        """The groups of series that can be charted by kind of prompt."""
        return self.result.groups if self.result and not self.presented else []

    @property
    def group(self) -> str:
        return self._group if self._group in self.groups else ""

    def present(self, result: Result | None) -> None:
        self.presented = result
        self.changed.emit()

    def set_accept_all(self, accept_all: bool) -> None:
        self.accept_all = accept_all
        self.changed.emit()

    def set_workload(self, **fields: str) -> None:
        self.workload = dataclasses.replace(self.workload, **fields)
        self.changed.emit()

    def forecast(self, **choices: str) -> None:
        """Forecasts the workload, with these changes to the other conditions."""
        self.forecasting.choose(**choices)
        self.forecasting.refresh(self.workload)

    def set_tuning(self, **choices: Any) -> None:
        self.tuning_choices = dataclasses.replace(self.tuning_choices, **choices)
        self.changed.emit()

    def set_source(self, source: Source) -> None:
        self.source = source if source != "file" or self.prompts_file else self.source
        self.changed.emit()

    def open_prompts(self, path: Path) -> None:
        with self._notices.reporting():
            self.file_prompts = read_prompts(path)
            self.prompts_file = path
            self.source = "file"
        self.changed.emit()

    @property
    def prompts(self) -> list[Prompt]:
        if self.source == "typed":
            return [Prompt.of(replace(self._setup.settings, system="").conversation)]
        if self.source == "watched":
            return watched_prompts(watched_folder())
        return self.file_prompts if self.source == "file" else benchmark_prompts()

    @property
    def _accepts_all(self) -> bool:
        return self.accept_all and self.topics[self.topic].takes_accept_all

    @property
    def own_result(self) -> Result | None:
        return None if self.presented else self.without_topic or self._measured.get(_key(self.topic, self._accepts_all))

    @property
    def result(self) -> Result | None:
        """What the lab's chart shows: a lesson's result, the user's own, or else the bundled one, if there is one."""
        key = _key(self.topic, self._accepts_all)
        return self.presented or self.own_result or (bundled_result(key) if key in bundled_names() else None)

    def reopen(self, measurement: Result | Benchmark) -> None:
        if isinstance(measurement, Benchmark):
            self.benchmark = measurement
            self.show(BENCH)
            return
        result = replace(measurement, details=msgspec.UNSET)
        if result.experiment == TUNE and (tuning := tuning_in(measurement)):
            self.tuning = tuning
        elif result.experiment not in EXPERIMENTS or result.experiment not in self.topics:
            self.without_topic = result
            self.changed.emit()
            return
        self.accept_all = result.accepts_all
        self._hold(result)
        self.show(result.experiment)

    def _hold(self, result: Result) -> Result:
        self._measured[_key(result.experiment, result.accepts_all)] = result
        return result

    def save_report(self, path: Path) -> None:
        assert self.tuning is not None
        with self._notices.reporting():
            write_atomically(path, report_html(self.tuning).encode())
            self._notices.tell(f"Saved {path}. The page holds no prompt and no folder's name.")

    @property
    def can_run(self) -> bool:
        return self.without_topic is None and self.topics[self.topic].start is not None

    def run(self) -> None:
        if (start := self.topics[self.topic].start) and self.can_run:
            with self._notices.reporting():
                start()

    @property
    def measuring_problem(self) -> str:
        """Why the workload can't be measured as it is set, as far as that shows before any prompt is read."""
        try:
            if self.topic == BENCH:
                self._bench_settings()
            elif self.topic == TUNE:
                self._tuning_request([])
        except DraftscopeError as error:
            return str(error)
        return ""

    def _checked(self, settings: Settings) -> Settings:
        if settings.server:
            raise BadInputError(
                "The lab measures with Draftscope's own decoder. Choose a model in place of the server."
            )
        check_options(settings)
        return settings

    def _request(self, settings: Settings) -> ExperimentRequest:
        shortened = replace(settings, max_new_tokens=min(settings.max_new_tokens, BENCHMARK_TOKENS))
        return ExperimentRequest(shortened, self.prompts, accept_all=self._accepts_all)

    def kernels_request(self, trace: Trace) -> ExperimentRequest | None:
        """A finished run as the experiment `kernels`, if that is worth offering. Its files are read only once."""
        if self._offered[0] != trace.header.run_id:
            self._offered = (trace.header.run_id, offered_request(trace))
        return self._offered[1]

    def compare_kernels(self, trace: Trace) -> None:
        self.show(kernels.EXPERIMENT.name)
        with self._notices.reporting():
            if request := self.kernels_request(trace):
                self._start_experiment(kernels.EXPERIMENT, request)

    def _start_experiment(self, experiment: Experiment, given: ExperimentRequest | None = None) -> None:
        request = given or self._request(self._checked(self._setup.settings))

        def work(context: JobContext) -> Iterator[Result]:
            return experiment.run(context.engine(), request, context.monitor, context.plan)

        self._start(work, self._hold, Needs(experiment.settings_for(request)))

    def _bench_settings(self) -> Settings:
        if self.workload.read_users() != 1:
            raise BadInputError(
                "Your settings are timed for one user. For more, try every drafter on your llama-server."
            )
        return self._checked(self.workload.applied_to(self._setup.settings))

    def _start_bench(self) -> None:
        request = self._request(self._bench_settings())
        rows: list[BenchRow] = []
        runs: list[str] = []

        def add_row(sent: tuple[BenchRow, Trace]) -> Benchmark:
            row, trace = sent
            header = trace.header
            with self._notices.reporting():
                store.add_run(trace)
            rows.append(row)
            runs.append(header.run_id)
            models = (header.target.name, header.drafter.name)
            self.benchmark = Benchmark(*models, header.machine, [*rows], [*runs], header.target.kernel)
            return self.benchmark

        self._start(partial(_bench_work, request), add_row, Needs(request.settings))

    def _tuning_request(self, prompts: list[Prompt]) -> TuneRequest:
        settings = self._checked(self.workload.applied_to(self._setup.settings))
        return self.tuning_choices.request(settings, prompts, self.workload, tuple(self._setup.model_folders))

    def _start_tuning(self) -> None:
        request = self._tuning_request(self.prompts)

        def hold_tuning(tuning: TuneResult) -> Result:
            self.tuning = tuning
            return replace(self._hold(as_result(tuning)), details=msgspec.to_builtins(tuning))

        needs = Needs(request.settings, software=not request.llama_server)
        self._start(partial(_tuning_work, request), hold_tuning, needs)

    def _start(
        self, work: Callable[[JobContext], Iterable[Sent]], take: Callable[[Sent], Result | Benchmark], needs: Needs
    ) -> None:
        """Starts a job. `take` puts each thing that it sends on show, and gives what the library would keep of it."""
        latest: Result | Benchmark | None = None  # not what is on show, which the user may reopen meanwhile

        def receive(results: list[Sent]) -> None:
            nonlocal latest
            for each in results:
                latest = take(each)
            self.changed.emit()

        def keep() -> None:
            with self._notices.reporting():
                if latest:
                    store.add_measurement(latest)

        self._notices.dismiss()
        self._jobs.start(Job(work, receive, keep, needs=needs))
