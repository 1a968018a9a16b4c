"""What the export dialog lists, given what can be exported now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from draftscope.app.analysis.view_info import Shows
from draftscope.app.exports.subjects import BenchSubject, RaceSubject, ResultSubject, RunSubject, Subject
from draftscope.app.exports.titles import file_stem
from draftscope.widgets.views.registry import VIEWS

_PICTURES = (".png", ".svg", ".gif")


@dataclass(frozen=True)
class Offer:
    label: str
    subject: Subject
    suffixes: tuple[str, ...]
    stem: str


def _run_offers(run: RunSubject, on_screen: bool) -> Iterator[Offer]:
    yield Offer("What is on screen" if on_screen else f"The run: {run.subtitle}", run, _PICTURES, run.stem)
    for view in VIEWS.values():
        if view.shows is Shows.RUN and not view.lacking(run.trace):
            single = replace(run, views=(view.name,))
            yield Offer(f"One view: {view.title}", single, _PICTURES, file_stem(run.stem, view.name))
    yield Offer("The run as a replay for a browser", run, (".html",), run.stem)
    yield Offer("The run as a table of tokens", run, (".csv",), run.stem)


def _label(subject: Subject) -> str:
    if isinstance(subject, RaceSubject):
        return "The race"
    if isinstance(subject, BenchSubject):
        return "The benchmark's table"
    return f"{'Lab result' if isinstance(subject, ResultSubject) else 'Lesson'}: {subject.title}"


def offers_for(subjects: Sequence[Subject]) -> list[list[Offer]]:
    """A group for each subject. The first is the one on screen."""
    return [
        list(_run_offers(subject, on_screen=place == 0))
        if isinstance(subject, RunSubject)
        else [Offer(_label(subject), subject, subject.suffixes, subject.stem)]
        for place, subject in enumerate(subjects)
    ]
