"""The rules that the bundled lessons keep. Each finds the faults of a tour, and is shown to find them in a bad one."""

import re
from pathlib import Path

import pytest

from draftscope.app.lessons.glossary import GLOSSARY, terms_in
from draftscope.app.lessons.lesson import Lesson, Step, load_lesson, tour_paths
from draftscope.app.trace.rounds import Phase
from draftscope.widgets.views.registry import VIEWS

NAME = re.compile(r"\{([^{}]*)\}")
PICTURE_OF = {
    "pass_tokens": "pass-cost",
    "pass_measured_cost": "pass-cost",
    "pass_arithmetic": "pass-cost",
    "pass_free_tokens": "pass-cost",
    "pass_weights": "pass-cost",
    "even_": "break-even",
    "why_": "why",
    "timeline_": "timeline",
    "ways_": "five-ways",
    "run_speed_up": "numbers",
    "acceptance_rate": "numbers",
    "round_time": "machine",
    "round_plain_": "machine",
    "target_size": "machine",
    "drafter_size": "machine",
}


@pytest.fixture(scope="module")
def tour():
    return [load_lesson(path) for path in tour_paths()]


def slides(lessons):
    """Each step as written, and as shown."""
    return [(step, lesson.slide(index, VIEWS)) for lesson in lessons for index, step in enumerate(lesson.steps)]


def words(step):
    return "\n".join((step.title, step.text, *step.choices))


def unfilled_names(lessons):
    for step, slide in slides(lessons):
        facts = slide.facts
        yield from (name for name in NAME.findall(words(step) + step.notes) if name not in facts)


def unexplained_terms(lessons):
    """A lesson can be taken alone, so it may rely only on the opening one and on its own steps."""
    from_the_opening = set()
    for lesson in lessons:
        known = set(from_the_opening)
        for step in lesson.steps:
            known |= {term for term in GLOSSARY if step.title in term.explained_in}
            yield from (term.name for _, _, term in terms_in(words(step)) if term not in known)
        if lesson is lessons[0]:
            from_the_opening = known


def typed_numbers(lessons):
    for step, _ in slides(lessons):
        yield from re.findall(r"\d+", NAME.sub("", words(step)).replace("EAGLE-3", ""))


def numbers_without_their_picture(lessons):
    for step, _ in slides(lessons):
        for name in NAME.findall(step.text):
            yield from (name for start, view in PICTURE_OF.items() if name.startswith(start) and view not in step.views)


def silent_changes_of_target(lessons):
    """A lesson may follow the one before it, or be taken alone after the opening one."""
    usual = current = lessons[0].slide(0).frame.trace.header.target.name
    for lesson in lessons:
        for index, (step, slide) in enumerate(slides([lesson])):
            target = slide.frame.trace.header.target.name
            if {current, current if index else usual} != {target} and "{target}" not in step.text:
                yield step.title
            current = target


def first_rejection_is_no_word(lessons):
    frame = next(
        slide.frame for _, slide in slides(lessons) if slide.frame.phase == Phase.JUDGE and slide.frame.round.rejected
    )
    tokens = frame.round.guesses[frame.round.rejected[0]].token, frame.round.emitted[-1]
    pieces = [frame.trace.pieces[token].decode() for token in tokens]
    yield from (piece for piece in pieces if not re.fullmatch(r" [A-Za-z]+", piece))


def questions_without_a_reveal(lessons):
    for lesson in lessons:
        for step, after in zip(lesson.steps, [*lesson.steps[1:], None], strict=True):
            revealed = after and not after.choices and after.trace == step.trace
            if step.choices and not (revealed and 0 <= step.answer < len(step.choices)):
                yield step.title


def titles_that_answer(lessons):
    for step, _ in slides(lessons):
        if step.choices and (not step.title.endswith("?") or step.choices[step.answer].lower() in step.title.lower()):
            yield step.title


BAD_STEPS = [
    Step("It wanted {own_tokn}, after {hit_rate}.", "sky-plain", at=1),
    Step("The drafter made 4 guesses at {why_speed_up}.", "sky", at=3, phase="draft"),
    Step("The drafter is what guesses.", "sky", at=1, phase="draft", title="So guess them"),
    Step("A quick check.", "sky-mtp", at=7, title="Another model"),
    Step("Is it?", "sky-mtp", title="It is slower", choices=("Faster", "Slower"), answer=1),
]
FAULTS_OF_THE_BAD_STEPS = {
    unfilled_names: ["own_tokn", "hit_rate"],
    unexplained_terms: ["drafter"],
    typed_numbers: ["4"],
    numbers_without_their_picture: ["why_speed_up"],
    silent_changes_of_target: ["Another model"],
    first_rejection_is_no_word: [",", "leigh"],
    questions_without_a_reveal: ["It is slower"],
    titles_that_answer: ["It is slower"],
}


@pytest.fixture(scope="module")
def bad_tour():
    return [Lesson(Path("bad.json"), "A bad lesson", BAD_STEPS)]


@pytest.mark.parametrize("rule", FAULTS_OF_THE_BAD_STEPS)
def test_the_tour_keeps_the_rule_and_a_bad_lesson_breaks_it(rule, tour, bad_tour):
    assert list(rule(tour)) == []
    assert list(rule(bad_tour)) == FAULTS_OF_THE_BAD_STEPS[rule]


def test_a_term_from_another_lesson_counts_as_unexplained(tour):
    borrowing = Lesson(Path("bad.json"), "Alone", [Step("The drafter got a bonus.", "sky")])
    assert list(unexplained_terms([*tour, borrowing])) == ["bonus"]


def test_a_step_that_explains_a_term_exists_and_uses_it(tour):
    steps = {step.title: step for step, _ in slides(tour)}
    assert len(steps) == len(slides(tour))
    for term in GLOSSARY:
        for title in term.explained_in:
            assert term in {mention.term for mention in terms_in(steps[title].text)}, term.name


def test_the_answer_takes_five_steps_and_every_step_is_short_and_has_notes(tour):
    assert len(tour[0].steps) == 5
    for step, slide in slides(tour):
        assert step.title and step.notes
        assert len(slide.text) <= 300, step.title
        assert "{" not in slide.text
