"""A lesson as it is passed on: with no more of its runs than its steps show."""

from collections.abc import Callable

from msgspec.structs import replace

from draftscope.app.analysis.view_info import Views
from draftscope.app.errors import BadInputError
from draftscope.app.lessons.lesson import Lesson, Slide, Step, runs_used
from draftscope.app.lessons.withholding import shared_result, shared_run, without_other_runs


def _shows_context(step: Step) -> bool:
    return step.show_template and "text" in step.views


def _figures(slide: Slide, views: Views) -> tuple[object, ...]:
    """What a step shows that may be counted on the whole context."""
    step = slide.step
    pictures = [views[name].counts_on_context(slide.scene) for name in step.views if name in views]
    return pictures, slide.text, step.title, step.choices, step.notes


def _looks_the_same(lesson: Lesson, copy: Lesson, index: int, views: Views) -> bool:
    return _figures(copy.slide(index, views), views) == _figures(lesson.slide(index, views), views)


def for_students(lesson: Lesson) -> Lesson:
    """The lesson for slides and pages, whose pictures mustn't quote a chat that isn't part of it."""
    for index in range(len(lesson.steps)):
        lesson.slide(index)  # says which step is at fault
    runs = {name: without_other_runs(lesson.trace(name)) for name in runs_used(lesson.steps)}
    if all(run is lesson.trace(name) for name, run in runs.items()):
        return lesson
    return Lesson(lesson.path, lesson.title, lesson.steps, runs)


def shared(lesson: Lesson, views: Callable[[], Views]) -> Lesson:
    """A copy to pass on. Refuses if a step would then show other figures than its author saw.

    The views need Qt, so they are asked for only if a run has something to leave out.
    """
    lesson = for_students(lesson)
    steps = [replace(step, result=shared_result(step.result)) if step.result else step for step in lesson.steps]
    with_context = {step.trace for step in steps if _shows_context(step)}
    runs = {name: shared_run(lesson.trace(name), name in with_context) for name in runs_used(steps)}
    copy = Lesson(lesson.path, lesson.title, steps, runs)
    for index, step in enumerate(steps):
        has_context = step.trace and lesson.trace(step.trace).header.settings.has_context
        if has_context and not _looks_the_same(lesson, copy, index, views()):
            raise BadInputError(
                f"Step {index + 1} of “{lesson.title}” has figures that are counted on the system message or earlier "
                "turns, which a zip leaves out. Change that step, or include the whole runs (--whole-runs)."
            )
    return copy
