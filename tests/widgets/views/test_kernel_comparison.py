import pytest
from msgspec.structs import replace

from draftscope.app.library.recordings import recording_path
from draftscope.app.results import TextPair, bundled_result
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.file import load_trace
from tests.widgets.views.reading import SIZES, read

RESULT = bundled_result("kernels")
THEIRS, OURS = RESULT.kernels.runs


@pytest.fixture(scope="module")
def frame(qapp):
    return Frame(load_trace(recording_path("sky-plain")), 0)


def with_their_texts(plain, speculative, **fields):
    texts = TextPair(plain=plain, speculative=speculative, tokens=9, **fields)
    return replace(RESULT, kernels=replace(RESULT.kernels, runs=[replace(THEIRS, texts=texts), OURS]))


@pytest.mark.parametrize("size", SIZES, ids=str)
@pytest.mark.parametrize("aspect", ["all", "speed", "texts"])
def test_it_is_legible(frame, size, aspect):
    assert read("lab", frame, size, result=RESULT, values={"kernels_aspect": aspect}).faults() == []


def test_both_speed_ups_stand_with_their_speeds(frame):
    texts = read("lab", frame, SIZES[3], result=RESULT).texts
    for runs in (THEIRS, OURS):
        assert {f"speed-up ×{runs.speed_up:.2f}", f"{runs.plain:.1f}", f"{runs.speculative:.1f}"} <= set(texts)


@pytest.mark.parametrize(
    ("plain", "speculative", "marked"),
    [
        ("so " * 200 + "it scatters", "so " * 200 + "it scattered", ["scatters", "scattered"]),
        ("天空" * 200 + "是蓝色", "天空" * 200 + "呈蓝色", ["是蓝色", "呈蓝色"]),
        ("a\n<b>", "a\n<i>", ["<b>", "<i>"]),
    ],
)
def test_the_place_where_the_texts_part_is_in_view(frame, plain, speculative, marked):
    result = with_their_texts(plain, speculative, parts_at=4, near_tie=True)
    picture = read("lab", frame, SIZES[0], result=result, values={"kernels_aspect": "texts"})
    assert picture.faults() == []
    assert picture.ink(marked[0]).left() == picture.ink(marked[1]).left()
    assert "they part at token 5, a near-tie" in picture.texts


@pytest.mark.parametrize("count", [0, 1])
def test_a_result_that_is_still_filling_in_is_drawn(frame, count):
    kernels = replace(RESULT.kernels, runs=[OURS][:count])
    picture = read("lab", frame, SIZES[3], result=replace(RESULT, series=RESULT.series[1:], kernels=kernels))
    assert (picture.faults(), "llama.cpp" in picture.texts) == ([], False)
