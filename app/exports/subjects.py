"""The things that can be exported. Each knows its formats, its title and a name for its file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from draftscope.app.analysis.five_ways import bundled_measurement
from draftscope.app.analysis.kernel_names import measured_on
from draftscope.app.analysis.labels import short_name
from draftscope.app.analysis.race import racers_of, run_title
from draftscope.app.analysis.scene import Scene
from draftscope.app.errors import BadInputError
from draftscope.app.exports.titles import file_stem, models_of, one_line
from draftscope.app.lessons.ending import course_title
from draftscope.app.lessons.lesson import Lesson
from draftscope.app.lessons.withholding import without_places
from draftscope.app.results import BenchRow, Result
from draftscope.app.trace.cursor import Frame, last_frame
from draftscope.app.trace.trace import Trace

DEFAULT_VIEWS = ("text", "numbers", "machine")


def _origin(target: str, machine: str, kernel: str) -> str:
    return one_line(" on ".join(filter(None, (short_name(target), measured_on(without_places(machine), kernel)))))


@dataclass(frozen=True)
class RunSubject:
    """A run as it is on screen: the scene has the cursor, the selection, the colouring and the controls' values."""

    scene: Scene
    views: tuple[str, ...] = DEFAULT_VIEWS

    suffixes: ClassVar = (".png", ".svg", ".gif", ".html", ".csv")

    @property
    def trace(self) -> Trace:
        return self.scene.frame.trace

    @property
    def _shows_run(self) -> bool:
        """Whether the picture is of this run. That of five ways to guess has the figures of bundled ones."""
        return self.views != ("five-ways",)

    @property
    def title(self) -> str:
        return models_of(self.trace) if self._shows_run else short_name(bundled_measurement().target)

    @property
    def subtitle(self) -> str:
        return one_line(run_title(self.trace)) if self._shows_run else "Five ways to guess"

    @property
    def stem(self) -> str:
        return file_stem(short_name(self.trace.header.target.name), run_title(self.trace))

    @property
    def at_rest(self) -> Scene:
        """The scene once its motion is over. A cursor that rests after a guess or a line stays there."""
        frame = self.scene.frame
        whole = Frame(self.trace, frame.to_step(frame.step))
        rests = frame.step == whole.step and frame.is_rest
        return replace(self.scene.at(frame if rests else whole), pointed=None)


@dataclass(frozen=True)
class RaceSubject:
    trace: Trace
    against: Trace | None = None  # by default its own plain run
    clock: float | None = None  # seconds into the race, for a still picture; by default the finish
    view: str = ""  # by default the first that shows two runs

    suffixes: ClassVar = (".png", ".svg", ".gif")
    subtitle: ClassVar = ""

    @property
    def scene(self) -> Scene:
        racers = racers_of(self.trace, self.against)
        if racers is None:
            raise BadInputError(
                "This run has no plain run to race against. Make it with --baseline, or give --against."
            )
        return Scene(last_frame(self.trace), against=self.against, racers=racers, clock=self.clock)

    @property
    def title(self) -> str:
        ours = models_of(self.trace)
        if self.against is None or self.against is self.trace:
            return f"{ours}, against plain decoding"
        return ours if (theirs := models_of(self.against)) == ours else f"{ours}, against {theirs}"

    @property
    def stem(self) -> str:
        return file_stem(short_name(self.trace.header.target.name), "race")


@dataclass(frozen=True)
class ResultSubject:
    result: Result
    group: str = ""  # charts the series of this group

    suffixes: ClassVar = (".png", ".svg", ".csv")

    @property
    def title(self) -> str:
        return one_line(self.result.question)

    @property
    def subtitle(self) -> str:
        result = self.result
        return _origin(result.target, result.machine, result.kernel) + ("" if result.complete else ", incomplete")

    @property
    def stem(self) -> str:
        return file_stem(short_name(self.result.target), self.result.experiment)


@dataclass(frozen=True)
class BenchSubject:
    rows: Sequence[BenchRow]
    target: str = ""
    machine: str = ""
    kernel: str = ""

    suffixes: ClassVar = (".png", ".svg", ".csv")
    title: ClassVar = "Benchmark"

    @property
    def subtitle(self) -> str:
        return _origin(self.target, self.machine, self.kernel)

    @property
    def stem(self) -> str:
        return file_stem(short_name(self.target), "benchmark")


@dataclass(frozen=True)
class LessonSubject:
    lessons: Sequence[Lesson]
    name: str = ""  # for several lessons together

    suffixes: ClassVar = (".pdf", ".html", ".zip")

    @property
    def title(self) -> str:
        return one_line(self.name or course_title(self.lessons))

    @property
    def stem(self) -> str:
        return file_stem(self.title)


Subject = RunSubject | RaceSubject | ResultSubject | BenchSubject | LessonSubject
