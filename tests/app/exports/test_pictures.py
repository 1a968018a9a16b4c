import io
import os
import subprocess
import sys
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageSequence
from PySide6.QtCore import QRectF

from draftscope.app.analysis.pacing import motion_seconds, rest_seconds
from draftscope.app.analysis.scene import Scene
from draftscope.app.analysis.things import Thing
from draftscope.app.analysis.view_info import Shows
from draftscope.app.cli.dispatch import execute
from draftscope.app.exports.export import Export
from draftscope.app.exports.gif import GifWriter
from draftscope.app.exports.subjects import BenchSubject, ResultSubject, RunSubject
from draftscope.app.exports.titles import models_of
from draftscope.app.library.recordings import recording_path
from draftscope.app.results import BenchRow, bundled_result
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.rounds import TokenRef
from draftscope.app.trace.trace import Trace
from draftscope.widgets.exports.arrangement import arrange
from draftscope.widgets.exports.render import QtRenderer, render
from draftscope.widgets.views.registry import VIEWS
from draftscope.widgets.views.view import Slider
from tests.server_traces import inferred
from tests.traces import hostile_trace

pytestmark = pytest.mark.usefixtures("qapp")

RUN_VIEWS = {name: view for name, view in VIEWS.items() if view.shows is Shows.RUN}


def run(trace, step, *views, **scene):
    return RunSubject(Scene(Frame(trace, step), **scene), *[views] * bool(views))


def pixels(subject, **options):
    picture = render(Export(subject, Path("x.png"), size=(800, 450), **options))
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"))


def words(subject, **options):
    picture = ElementTree.fromstring(render(Export(subject, Path("x.svg"), **options)))
    assert not [element for element in picture.iter() if element.tag.endswith(("script", "img"))]
    return [element.text for element in picture.iter() if element.tag.endswith("}text")]


def test_every_view_exports(recording, monkeypatch):
    """Each adds a picture of its own to its caption, and no two views give the same one."""
    trace, seen = recording("story"), {}
    for name, view in RUN_VIEWS.items():
        subject = run(inferred() if name == "arrivals" else trace, 40, name)
        picture, labels = pixels(subject), words(subject)
        monkeypatch.setitem(VIEWS, name, replace(view, new_painter=lambda: lambda canvas, rect, scene: None))
        assert picture.shape == (450, 800, 3)
        assert (picture != pixels(subject)).any(axis=2).mean() > 0.01, name
        assert len(labels) > len(words(subject)), name
        assert seen.setdefault(picture.tobytes(), name) == name


def test_an_export_holds_what_is_on_screen(recording):
    trace = recording("tree")
    for view, change in (
        ("text", {"colouring": "entropy"}),
        ("text", {"selection": TokenRef(0, "guess", 0)}),
        ("text", {"show_template": True}),
        ("round", {"show_mask": True}),
    ):
        assert (pixels(run(trace, 4, view)) != pixels(run(trace, 4, view, **change))).any(), change


@pytest.mark.parametrize("suffix", [".png", ".gif"])
def test_an_export_keeps_a_rest_after_a_guess_and_drops_the_pointer(recording, monkeypatch, suffix):
    seen = []
    spy = replace(VIEWS["round"], new_painter=lambda: lambda canvas, rect, scene: seen.append(scene))
    monkeypatch.setitem(VIEWS, "round", spy)
    whole = Frame(recording(), 2)
    for frame, shown in ((whole.after_guess(2), whole.after_guess(2)), (replace(whole, fraction=0.47), whole)):
        subject = RunSubject(Scene(frame, pointed=Thing.P), ("round",))
        render(Export(subject, Path("x" + suffix), size=(320, 180)))
        assert (seen[-1].frame, seen[-1].pointed) == (shown, None)


def test_a_wide_side_view_gets_a_column_of_its_own_and_captions_can_be_left_out():
    wide = replace(VIEWS["inspector"], wide=True)
    machine, side = arrange([VIEWS["machine"], wide], QRectF(0, 0, 1000, 400), 15, captions=False)
    assert side.picture == QRectF(580, 0, 420, 400)
    assert (machine.picture.height(), machine.caption) == (400, None)


def test_a_sliders_value_reaches_the_picture_and_is_written_under_it(recording, monkeypatch):
    def paint(canvas, rect, scene):
        canvas.text(rect, f"drawn with {slider.value(scene):g}")

    slider = Slider(name="width", label="Tokens", help="", low=1, high=64, start=lambda scene: 5)
    monkeypatch.setitem(VIEWS, "round", replace(VIEWS["round"], controls=(slider,), new_painter=lambda: paint))
    assert {"drawn with 12", "Tokens:\xa012"} <= set(words(run(recording(), 4, "round", values={"width": 12.0})))


def test_the_title_names_the_models(recording):
    title = "SmolLM2-1.7B, guessed by SmolLM2-135M on Draftscope's kernels"
    assert title in words(run(recording(), 4))
    assert title not in words(run(recording(), 4), titled=False)
    assert models_of(recording("mtp")) == "SmolLM2-360M, guessed by MTP head on Draftscope's kernels"
    assert models_of(recording("plain")) == "SmolLM2-1.7B, plain decoding on Draftscope's kernels"


def test_five_ways_alone_is_titled_with_the_target_that_it_measured(recording):
    shown = words(run(recording(), 4, "five-ways"))
    assert "SmolLM2-360M" in shown
    assert not [text for text in shown if "1.7B" in text]


def test_an_svg_is_valid_xml_whatever_the_text():
    header, *events = hostile_trace().events
    trace = Trace.of([msgspec.structs.replace(header, title="]]> \x01\uffff & <a>"), *events])
    assert {"<img·src=x>", "</script>", "=1+1"} <= set(words(run(trace, 4, "round")))
    assert any("& <a>" in text for text in words(run(trace, 4, "round")))
    odd = 'font-family="x" \x1b\ufffe <b>'
    result = msgspec.structs.replace(bundled_result("sweep"), conclusion=odd)
    assert any(text.startswith('font-family="x" ') for text in words(ResultSubject(result)))


def test_results_and_benchmarks_show_their_own_figures():
    assert "Is checking free?" in words(ResultSubject(bundled_result("width")))
    row = BenchRow("code", "Sort a list", 5, (4, 6), 10, (9, 11), 2, (1.8, 2.2), 0.5, 3, False)
    assert {"Sort a list", "2.00 (1.80–2.20)", "NO", "big on laptop"} <= set(
        words(BenchSubject([row], "a/big", "laptop"))
    )


@settings(max_examples=60)
@given(st.lists(st.sampled_from(list(RUN_VIEWS)), min_size=1, max_size=6, unique=True), st.sampled_from([700, 2000]))
def test_any_views_share_a_rectangle_without_overlap(names, height):
    whole = QRectF(10, 10, 1240, height)
    panes = arrange([VIEWS[name] for name in names], whole, 15)
    assert sorted(pane.view.name for pane in panes) == sorted(names)
    areas = [area.adjusted(0.1, 0.1, -0.1, -0.1) for pane in panes for area in (pane.picture, pane.caption) if area]
    assert all(area.isValid() and whole.contains(area) for area in areas)
    assert not any(one.intersects(other) for one, other in combinations(areas, 2))


def test_a_gif_moves_at_reading_pace_and_ends_on_the_true_picture(recording):
    trace = recording("story")
    gif = render(Export(run(trace, 0), Path("x.gif"), size=(800, 450), rounds=range(1, 2)))
    frames = [
        (np.asarray(each.convert("RGB")), each.info["duration"])
        for each in ImageSequence.Iterator(Image.open(io.BytesIO(gif)))
    ]
    steps = [Frame(trace, step) for step in range(5, 10)]
    paced = sum(map(rest_seconds, steps)) + sum(map(motion_seconds, steps[1:]))
    assert len(frames) > 40
    assert sum(duration for _, duration in frames) / 1000 == pytest.approx(paced + 2, abs=0.15)
    error = np.abs(frames[-1][0].astype(int) - pixels(run(trace, 9))).max(axis=2)
    assert error.max() <= 12 and (error == 0).mean() > 0.85


def test_the_gif_writer_keeps_fills_exact_among_more_colours_than_it_can_hold():
    rng, file = np.random.default_rng(0), io.BytesIO()
    first = np.full((60, 80), 0xFFFEFEFD, np.uint32)
    second = first.copy()
    second[5:30, 7:60] = rng.integers(0, 2**24, (25, 53)) | 0xFF000000
    second[40:44, 10:30] = 0xFF0869B8
    gif = GifWriter(file, (80, 60))
    for frame in (first, first, second, first):
        gif.add(frame, 40)
    gif.finish()
    frames = [(each.convert("RGB"), each.info["duration"]) for each in ImageSequence.Iterator(Image.open(file))]
    assert [duration for _, duration in frames] == [80, 40, 40]
    assert frames[1][0].getpixel((15, 41)) == (0x08, 0x69, 0xB8)
    assert frames[2][0].getcolors() == [(4800, (0xFE, 0xFE, 0xFD))]


def test_a_gif_is_made_with_no_display(tmp_path):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    command = [sys.executable, Path(__file__).parents[3] / "main.py", "export", recording_path("mtp"), "--view", "race"]
    subprocess.run([*command, "--size", "320x180", "--to", tmp_path / "x.gif"], env=environment, check=True)
    assert Image.open(tmp_path / "x.gif").n_frames >= 10


def test_the_command_takes_the_released_views_and_a_trace_of_any_name(tmp_path):
    assert {"text", "round", "acceptance", "throughput", "depth", "timeline", "pipeline", "race"} <= {*QtRenderer.views}
    (source := tmp_path / "run.json").write_bytes(recording_path("story").read_bytes())
    options = ["--view", "round", "--with", "text", "--round", "2", "--phase", "draft", "--to", str(tmp_path / "x.svg")]
    assert execute(["export", str(source), *options], None, QtRenderer) == 0
    assert "The target wanted" not in (text := (tmp_path / "x.svg").read_text("utf-8")) and "Round 2" in text
