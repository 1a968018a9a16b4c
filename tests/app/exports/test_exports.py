import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from app.analysis.narration import narrate
from app.exports.export import Export
from app.exports.page import replay_page
from app.exports.table import token_table
from app.library.recordings import recording_path
from app.trace.cursor import Frame
from tests.traces import hostile_trace
from widgets.exports.render import QtRenderer, render


def rows_of(trace):
    return list(csv.DictReader(io.StringIO(token_table(trace).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("name", ["story", "tree", "sampling"])
def test_the_table_has_a_row_for_each_token(recording, name):
    trace = recording(name)
    rows = rows_of(trace)
    assert [(int(row["position"]), int(row["token_id"])) for row in rows if row["position"]] == list(
        enumerate(trace.tokens, 1)
    )
    assert sum(row["fate"] == "rejected" for row in rows) == trace.totals[-1].rejected


def test_tokens_stay_text_in_a_table_and_a_picture(qapp):
    assert {"'=1+1", "<img src=x>", "</script>", "‹U+001B›[2J"} <= {row["text"] for row in rows_of(hostile_trace())}
    picture = ElementTree.fromstring(render(Export(hostile_trace(), Path("x.svg"), "round", step=4)))
    assert {"<img·src=x>", "</script>", "=1+1"} <= {element.text for element in picture.iter()}
    assert not [element for element in picture.iter() if element.tag.endswith(("script", "img"))]


@pytest.mark.parametrize("view", [None, *QtRenderer.view_names])
def test_every_view_exports(qapp, recording, view):
    image = Image.open(io.BytesIO(render(Export(recording("story"), Path("x.png"), view, size=(800, 450)))))
    assert image.size == (800, 450)
    assert len(image.getcolors(100_000)) > 50
    assert any(
        each.tag.endswith("text")
        for each in ElementTree.fromstring(render(Export(recording(), Path("x.svg"), view))).iter()
    )


@pytest.mark.parametrize(("options", "frames"), [(["--round", "2"], 8), (["--view", "race"], 20)])
def test_a_gif_is_made_with_no_display(tmp_path, options, frames):
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    }
    command = [
        sys.executable,
        Path(__file__).parents[3] / "main.py",
        "export",
        recording_path("mtp"),
        "--to",
        tmp_path / "x.gif",
    ]
    subprocess.run([*command, "--size", "640x360", *options], env=environment, check=True)
    assert Image.open(tmp_path / "x.gif").n_frames >= frames // (2 if "race" in options else 1)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        assert not os.environ.get("CI"), "CI has to have a browser"
        pytest.skip("needs Chromium or Chrome on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )


@pytest.mark.parametrize("name", ["story", "tree", "hostile"])
def test_the_replay_steps_in_a_real_browser_and_asks_for_nothing(browser, recording, tmp_path, name):
    trace = hostile_trace() if name == "hostile" else recording(name)
    (tmp_path / "x.html").write_bytes(replay_page(trace))
    page, requests, errors = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto((tmp_path / "x.html").as_uri())

    page.click("#rejection")
    step = Frame(trace, 0).next_rejection()
    assert page.text_content("#say") == narrate(Frame(trace, step))
    assert page.locator("#round .rejected").count() == len(Frame(trace, step).round.rejected)
    page.keyboard.press("ArrowLeft")
    assert page.text_content("#say") == narrate(Frame(trace, step - 1))
    page.click("#end")
    kept = "".join(page.locator("#text .chip:not(.rejected)").all_text_contents())
    if name == "hostile":
        assert "<img src=x></script>=1+1" in kept
        assert page.locator("img").count() == 0
    else:
        assert kept == trace.text
    assert (requests, errors) == ([(tmp_path / "x.html").as_uri()], [])
