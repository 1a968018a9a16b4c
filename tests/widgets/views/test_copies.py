import pytest

from draftscope.app.lessons.withholding import without_other_runs
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.rounds import Phase
from tests.app.analysis.test_no_guesses import WORDS, watched
from tests.app.lessons.test_recalled import recalling
from tests.widgets.views.reading import at, read

pytestmark = pytest.mark.usefixtures("qapp")


def words(picture):
    return " ".join([*picture.texts, *picture.paragraphs])


@pytest.mark.parametrize("view", ["machine", "inspector"])
def test_the_other_run_is_named_unless_it_is_withheld(view):
    trace = recalling()
    assert "Payroll" in words(read(view, at(trace, 0, Phase.DRAFT)))
    assert "an earlier run" in words(read(view, at(without_other_runs(trace), 0, Phase.DRAFT)))


def test_a_servers_reply_without_guesses_has_a_reason_and_a_lookups_passes():
    picture = read("why", last_frame(watched("".join(WORDS), WORDS[:41])))
    assert picture.faults() == []
    assert "probably off" in words(picture)
    assert "8 passes" in words(picture)
