"""A lesson as it is passed on: with no more of its runs than its steps show."""

from msgspec.structs import replace

from draftscope.app.analysis.plain_run import is_plain, replayed_lookup
from draftscope.app.analysis.text_kinds import kinds_on_show
from draftscope.app.errors import BadInputError
from draftscope.app.lessons.lesson import Lesson, Slide, Step, runs_used
from draftscope.app.lessons.withholding import shared_result, shared_run


def _shows_context(step: Step) -> bool:
    return step.show_template and "text" in step.views


def _figures(slide: Slide) -> tuple[object, ...]:
    """What a step shows that may be counted on the whole context."""
    step = slide.step
    frame = slide.frame
    kinds = kinds_on_show(slide.scene) if "text-kinds" in step.views else None
    lookup = replayed_lookup(frame) if is_plain(frame) and {"why", "depth"} & set(step.views) else None
    return kinds, lookup, slide.text, step.title, step.choices, step.notes


def shared(lesson: Lesson) -> Lesson:
    """Refuses if a step would then show other figures than its author saw."""
    steps = [replace(step, result=shared_result(step.result)) if step.result else step for step in lesson.steps]
    for index in range(len(steps)):
        lesson.slide(index)  # says which step is at fault
    with_context = {step.trace for step in steps if _shows_context(step)}
    runs = {name: shared_run(lesson.trace(name), name in with_context) for name in runs_used(steps)}
    copy = Lesson(lesson.path, lesson.title, steps, runs)
    for index, step in enumerate(steps):
        header = lesson.trace(step.trace).header
        has_context = header.settings.system or header.settings.history
        if has_context and _figures(copy.slide(index)) != _figures(lesson.slide_of(step)):
            raise BadInputError(
                f"Step {index + 1} of “{lesson.title}” has figures that are counted on the system message or earlier "
                "turns, which a zip leaves out. Change that step, or include the whole runs (--whole-runs)."
            )
    return copy
