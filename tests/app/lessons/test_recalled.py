from pathlib import Path

from draftscope.app.analysis.copying import copied_guess, copied_passage
from draftscope.app.analysis.narration import narrate
from draftscope.app.lessons.lesson import Lesson, Step
from draftscope.app.lessons.withholding import shared_run
from draftscope.app.trace import events as e
from draftscope.app.trace.cursor import Frame, step_of
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.rounds import Phase, TokenRef
from draftscope.widgets.exports.slides import checked_slides
from tests.traces import finish, opening


def recalling():
    """One guess from another chat is right, and the two after it are that chat's alone."""
    trace = opening()
    caches = e.CacheLengths(0, None)
    guesses = [e.Guess(0, -1), e.Guess(90, 0), e.Guess(91, 1)]
    rows = [[0, 1], [2, 90], [91, 0], [92, 0]]
    for event in (
        e.Pieces({90: " Nightjar", 91: " salary", 92: " ninety"}),
        e.Drafted("memory", guesses, 0.1, caches, recalled=e.Recalled("run77", "Payroll\n<b>", "reply", "a cat")),
        e.Verified([e.Output(row, [0.6, 0.2], 1) for row in rows], 0.1, caches),
        e.Judged([e.Verdict(0, True, 0.6), e.Verdict(1, False, 0.2)], e.Choice(2, 0.6), 0.1),
        e.Committed(0.1, caches),
    ):
        trace.append(event)
    return finish(trace)


def test_the_run_is_named_and_its_passage_shown():
    frame = Frame(recalling(), step_of(0, Phase.DRAFT))
    assert "the reply to “Payroll↵<b>”" in narrate(frame)
    assert copied_passage(frame)[1:] == ("a cat", "a Nightjar salary")
    assert copied_guess(frame.trace, TokenRef(0, "guess", 1))[1:] == ("a cata", " Nightjar")


def test_what_is_passed_on_has_nothing_of_the_other_run():
    trace = recalling()
    lesson = Lesson(Path("lesson.json"), "T", [Step(text="It guessed {guess}.", trace="run", at=1)], {"run": trace})
    [(_, _, slide)] = checked_slides([lesson])
    for copy in (shared_run(trace), shared_run(trace, with_context=True), slide.frame.trace):
        stored = encode(copy).decode()
        assert not any(word in stored + slide.text for word in ("Nightjar", "salary", "ninety", "Payroll", "run77"))
        opened = parse(stored, "copy")
        assert (opened.text, opened.totals) == (trace.text, trace.totals)
        assert "an earlier run’s reply" in narrate(Frame(opened, step_of(0, Phase.DRAFT)))
