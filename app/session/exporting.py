"""What can be exported now."""

from draftscope.app.analysis.view_info import Shows
from draftscope.app.exports.subjects import BenchSubject, LessonSubject, RaceSubject, ResultSubject, RunSubject, Subject
from draftscope.app.session.lab import BENCH
from draftscope.app.session.session import Session


def exportable(session: Session) -> list[Subject]:
    """The subjects to offer, with what is on screen first."""
    lab = session.lab
    page = session.layout.now.page
    scene = session.playback.scene
    subjects: list[Subject] = []
    if page == "compare":
        view = session.layout.view_showing(Shows.TWO_RUNS)
        subjects.append(RaceSubject(*session.comparison.traces, session.comparison.clock, view))
    elif page == "lab" and lab.result:
        subjects.append(ResultSubject(lab.result, lab.group))
    elif page == "lab" and lab.topic == BENCH and lab.benchmark:
        benchmark = lab.benchmark
        subjects.append(BenchSubject(benchmark.rows, benchmark.target, benchmark.machine, benchmark.kernel))
    shown = tuple(session.layout.shown)
    subjects.append(RunSubject(scene, shown) if shown else RunSubject(scene))
    if page != "compare" and scene.frame.trace.baseline:
        subjects.append(RaceSubject(scene.frame.trace))
    if session.lesson.active:
        subjects.append(LessonSubject(session.lesson.lessons))
    return subjects
