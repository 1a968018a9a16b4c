import pytest

from draftscope.app.trace.rounds import Phase, TokenRef
from tests.widgets.views.reading import SIZES, at, read

pytestmark = pytest.mark.usefixtures("qapp")


def test_wrong_is_said_of_the_guess_and_not_of_the_correction(three_rounds):
    picture = read("round", at(three_rounds, 2, Phase.JUDGE))
    guess, correction = picture.place(TokenRef(2, "guess", 2)), picture.place(TokenRef(2, "output", 2))
    assert picture.ink("wrong").bottom() < guess.top() < correction.top() < picture.ink("correction").top()
    assert not any("✗" in text for text in picture.texts)


def test_a_long_round_wraps_and_keeps_every_label(recording):
    frame = at(recording("blind"), 0, Phase.JUDGE)
    labels = {frame.trace.pieces[guess.token].decode().replace(" ", "·") for guess in frame.round.guesses}
    for size in SIZES:
        picture = read("round", frame, size)
        assert labels <= set(picture.texts) and picture.faults() == []
