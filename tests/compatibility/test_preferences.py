"""The preferences that the releases wrote."""

import shutil

import pytest

from draftscope.app.library.recordings import TITLES
from tests.compatibility.releases import SECOND, as_json, in_every_release, label, limited_to, read_json


@pytest.fixture
def install(home):
    def install(path):
        (home / "config").mkdir(exist_ok=True)
        shutil.copy(path, home / "config/preferences.json")

    return install


@pytest.mark.parametrize("path", in_every_release("preferences*.json"), ids=label)
def test_a_session_takes_them_up_and_writes_them_back_whole(install, open_session, home, path):
    install(path)
    then = read_json(path)
    session = open_session()
    assert limited_to(as_json(session.setup.chosen), then["settings"]) == then["settings"]
    assert session.looks.theme == then["theme"]
    assert session.looks.zoom == then["zoom"]
    assert session.playback.pace == then["pace"]
    assert session.setup.race == then["baseline"]
    (home / "config/preferences.json").unlink()
    session.close()
    kept = {name: value for name, value in then.items() if name not in ("version", "place")}
    assert limited_to(read_json(home / "config/preferences.json"), kept) == kept


def test_a_session_returns_to_the_place_that_was_left(install, open_session):
    install(SECOND / "preferences.json")
    session = open_session()
    session.greet()
    assert session.playback.trace.header.title == TITLES["story"]
    assert session.playback.cursor == 9
    assert session.lab.topic == "lossless"


def test_a_session_returns_to_the_lesson_that_was_playing(install, enter, open_session):
    enter(SECOND)
    install(SECOND / "preferences-in-a-lesson.json")
    session = open_session()
    session.greet()
    assert session.lesson.slide.text == "4 of 4"
    session.lesson.finish()
    assert (session.layout.now.picture, session.layout.now.side) == ("tree", "inspector")
