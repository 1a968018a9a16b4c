import pytest

from draftscope.app.trace.rounds import Phase
from tests.widgets.views.reading import SIZES, at, read

pytestmark = pytest.mark.usefixtures("qapp")


@pytest.mark.parametrize("name", ["sky", "sky-plain", "blind"])
def test_the_rows_fill_the_pane_and_can_be_read(recording, name):
    frame = at(recording(name), 4, Phase.JUDGE)
    for size in SIZES:
        picture = read("pipeline", frame, size)
        assert picture.faults() == []
        assert max(rect.bottom() for rect, _ in picture.targets) > 0.85 * size[1]
