import re

import pytest
from PySide6.QtWidgets import QToolButton

from draftscope.app.analysis.five_ways import ASPECT, BLOCK, COST
from draftscope.app.lessons.archive import find_lessons
from draftscope.app.lessons.lesson import PLACEHOLDER
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.rounds import Phase
from draftscope.widgets.exports.slides import source_of
from draftscope.widgets.views.registry import VIEWS
from tests.widgets.views.reading import SIZES, at, read

pytestmark = pytest.mark.usefixtures("qapp")


@pytest.mark.parametrize("aspect", VIEWS["five-ways"].controls[0].options)
def test_no_text_is_clipped_or_overlaps_with_the_controls_below(three_rounds, aspect):
    for width, height, unit in SIZES:
        picture = read("five-ways", last_frame(three_rounds), (width, height - 40, unit), values={ASPECT: aspect})
        assert picture.faults() == []


def test_the_block_is_a_labelled_diagram_without_figures_and_fills_at_once(three_rounds):
    texts = read("five-ways", at(three_rounds, 0, Phase.DRAFT), values={ASPECT: BLOCK}).texts
    assert any(text.startswith("A diagram, not a run") for text in texts)
    assert not re.search(r"\d", " ".join(texts).replace("EAGLE-3", ""))


def test_the_lesson_s_figures_are_in_its_pictures_and_name_no_single_drafter_as_their_source():
    [lesson] = find_lessons("five-ways-to-guess")
    for index, step in enumerate(lesson.steps):
        slide = lesson.slide(index, VIEWS)
        if step.views == ("five-ways",):
            shown = " ".join(read("five-ways", slide.frame, SIZES[2], values=step.values).texts)
            assert [name for name in PLACEHOLDER.findall(step.text) if slide.facts[name] not in shown] == []
            assert source_of(slide) == "SmolLM2-360M"


def test_a_button_under_the_picture_chooses_what_is_compared(window):
    window.session.layout.show_view("five-ways")
    buttons = {each.text(): each for each in window.stage.pane("five-ways").findChildren(QToolButton)}
    buttons["Cost"].click()
    assert window.session.playback.scene.values[ASPECT] == COST
    assert [text for text, each in buttons.items() if each.isChecked()] == ["Cost"]
