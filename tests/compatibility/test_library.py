"""The runs and results that the releases' windows kept."""

import shutil

import pytest

from draftscope.app.exports.export import Export, write_export
from draftscope.app.library import store
from draftscope.app.session.exporting import exportable
from tests.compatibility.releases import (
    FIRST,
    SECOND,
    as_json,
    assert_has_events,
    assert_has_table,
    label,
    limited_to,
    read_json,
    read_table,
)
from tests.sessions import message, open_library, settle

LIBRARY = SECOND / "library"
[KILLED] = [marker.stem for marker in LIBRARY.glob("*.open")]


@pytest.fixture
def session(home, open_session):
    shutil.copytree(LIBRARY, home / "data/library")
    session = open_session()
    open_library(session)
    return session


def open_entry(session, entry_id):
    [entry] = [entry for entry in session.library.entries if entry.id == entry_id]
    session.library.open(entry)
    settle(session)
    assert message(session) == ""


def assert_shows(session, path):
    assert_has_events(as_json(session.playback.trace.events), path)


def test_every_entry_is_listed_with_its_name_and_pin(session):
    now = {entry.id: entry for entry in session.library.entries}
    then = {path.stem: read_json(path) for path in LIBRARY.glob("*.entry")}
    assert now.keys() == {*then, KILLED}
    for field in ("kind", "pinned", "created", "prompt", "chat"):
        assert {each: getattr(now[each], field) for each in then} == {each: then[each][field] for each in then}
    assert [entry.name for entry in session.library.entries if entry.pinned] == ["My drop-off", "My first"]
    [watched] = [entry for entry in now.values() if store.is_watched(entry.id)]
    assert (watched.name, watched.results.partition(" tokens/s, ")[2]) == ("From a client", "28% accepted, 15 tokens")


@pytest.mark.parametrize("path", sorted(set(LIBRARY.glob("*.jsonl")) - {LIBRARY / f"{KILLED}.jsonl"}), ids=label)
def test_a_run_opens_whole(session, path):
    open_entry(session, path.stem)
    assert_shows(session, path)


def test_a_later_turn_opens_with_its_chat(session):
    open_entry(session, "80d2dd3ce41d")
    assert [turn.header.settings.prompt for turn in session.playback.scene.earlier_turns] == ["abcdefg"]


def test_watched_chats_serve_as_the_prompts_of_the_lab(session):
    session.lab.set_source("watched")
    assert [prompt.text for prompt in session.lab.prompts] == ["From a client"]


def test_a_run_that_was_killed_is_offered_with_its_rounds(session):
    session.greet()
    settle(session)
    session.notices.accept()
    assert_shows(session, LIBRARY / f"{KILLED}.jsonl")


@pytest.mark.parametrize("path", [*sorted(LIBRARY.glob("*.result")), *LIBRARY.glob("*.benchmark")], ids=label)
def test_a_result_opens_whole_and_gives_the_same_table(session, path, tmp_path):
    open_entry(session, path.stem)
    then = read_json(path)
    now = session.lab.benchmark if path.suffix == ".benchmark" else session.lab.result
    assert limited_to(as_json(now), then) == then
    write_export(Export(exportable(session)[0], tmp_path / "result.csv"), None)
    assert_has_table(tmp_path / "result.csv", read_table(SECOND / "tables" / f"{path.stem}.csv"))


def test_a_result_of_the_broken_rule_opens_as_such(session):
    open_entry(session, "6fbb4e796650")
    assert session.lab.accept_all


@pytest.mark.parametrize("path", sorted(FIRST.glob("cache/*/*.jsonl")), ids=lambda path: path.parent.name)
def test_a_run_that_the_first_release_kept_in_the_cache_joins_the_library(home, open_session, path):
    shutil.copytree(path.parent, home / "cache" / path.parent.name)
    session = open_session()
    session.greet()
    [entry] = open_library(session).entries
    session.library.open(entry)
    assert_shows(session, path)
