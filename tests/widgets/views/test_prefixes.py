import pytest

from draftscope.app.analysis.scene import Scene
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import Phase, TokenRef
from draftscope.widgets.views.registry import VIEWS
from tests.widgets.views.reading import SIZES, at, read

pytestmark = pytest.mark.usefixtures("qapp")


@pytest.mark.parametrize("name", ["sky", "sky-plain", "sky-tree", "blind"])
def test_nothing_is_elided_or_overlapping(recording, name):
    trace = recording(name)
    for width, height, unit in SIZES:
        for frame in (Frame(trace, 1), at(trace, 4, Phase.COMMIT)):
            assert read("prefixes", frame, (width, height - 40, unit)).faults() == []


def test_an_answer_stands_right_above_the_guess_that_it_checks(three_rounds):
    picture = read("prefixes", at(three_rounds, 2, Phase.JUDGE))
    for slot in range(4):
        answer, guess = (picture.place(TokenRef(2, kind, slot)) for kind in ("output", "guess"))
        assert answer.left() == guess.left() and answer.bottom() < guess.top()
    assert sum("revoked" in text or "never happened" in text for text in picture.texts) == 2


def test_the_button_turns_the_guesses_into_holes_and_back(three_rounds):
    frame, (button,) = at(three_rounds, 0, Phase.VERIFY), VIEWS["prefixes"].controls
    values = button.press(Scene(frame))
    picture = read("prefixes", frame, values=values)
    assert "has a hole: waits for row 1’s answer" in picture.texts
    assert [ref for _, ref in picture.targets if ref.round == 0] == [TokenRef(0, "output", 0)]
    assert "must wait" in VIEWS["prefixes"].caption(Scene(frame, values=values))
    assert "?" not in read("prefixes", frame, values=button.press(Scene(frame, values=values))).texts
