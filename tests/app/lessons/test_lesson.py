import json

from hypothesis import given, settings
from hypothesis import strategies as st

from draftscope.app.errors import BadInputError
from draftscope.app.lessons.lesson import load_lesson, tour_paths
from draftscope.widgets.views.registry import VIEWS
from tests.fuzz import mangled


@settings(max_examples=150)
@given(st.randoms(use_true_random=False))
def test_a_mangled_lesson_is_refused_or_plays(tmp_path, rng):
    (tmp_path / "l.json").write_text(json.dumps(mangled(json.loads(rng.choice(tour_paths()).read_bytes()), rng)))
    try:
        lesson = load_lesson(tmp_path / "l.json")
        slides = [lesson.slide(index, VIEWS) for index in range(len(lesson.steps))]
    except BadInputError as error:
        assert "l.json" in str(error)
    else:
        assert all(0 <= slide.frame.step < slide.frame.trace.steps for slide in slides)
