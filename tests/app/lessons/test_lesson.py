import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import BadInputError
from app.lessons.lesson import load_lesson, tour_paths
from tests.fuzz import mangled


@pytest.mark.parametrize("path", tour_paths(), ids=lambda path: path.stem)
def test_every_lesson_fills_in_its_numbers_and_keeps_its_steps_short(path):
    lesson = load_lesson(path)
    for index, step in enumerate(lesson.steps):
        text = lesson.slide(index).text
        assert "{" not in text
        assert "–" not in text
        assert len(text) < 330
        assert not step.choices or (index + 1 < len(lesson.steps) and step.answer < len(step.choices))


@settings(max_examples=150)
@given(st.randoms(use_true_random=False))
def test_a_mangled_lesson_is_refused_or_plays(tmp_path, rng):
    (tmp_path / "l.json").write_text(json.dumps(mangled(json.loads(rng.choice(tour_paths()).read_bytes()), rng)))
    try:
        lesson = load_lesson(tmp_path / "l.json")
        slides = [lesson.slide(index) for index in range(len(lesson.steps))]
    except BadInputError as error:
        assert "l.json" in str(error)
    else:
        assert all(0 <= slide.frame.step < slide.frame.trace.steps for slide in slides)
