"""What the releases offered and wrote. The files in each data/release-COMMIT were made by that commit."""

import argparse
import hashlib
import json
import shutil
from pathlib import Path

import pytest

from draftscope.app.cli.dispatch import execute
from draftscope.app.cli.parser import build_parser
from draftscope.app.lessons.archive import find_lessons
from draftscope.app.lessons.lesson import load_lesson
from draftscope.app.library import store
from draftscope.app.library.recordings import TITLES, recording_path
from draftscope.app.session.session import Session
from draftscope.app.settings.preferences import load_preferences
from draftscope.app.trace.file import load_trace
from draftscope.widgets.exports.render import QtRenderer
from draftscope.widgets.views.registry import VIEWS
from tests.sessions import message, open_library, run, settle

RELEASE = Path(__file__).parent / "data" / "release-18d54a7"
SECOND = RELEASE.with_name("release-de692c0")
INTERFACE = json.loads((RELEASE / "interface.json").read_bytes())
MODELS = ["--target", "target", "--mtp-head", "head", "--kernels", "portable", "--max-new-tokens", "12", "-k", "2"]
TIMED = ("tokens_per_s", "prefill_s", "baseline", "speed_up")


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.chdir(RELEASE)

    def call(*arguments):
        assert execute([*map(str, arguments), "--json"], None, None) == 0
        return json.loads(capsys.readouterr().out)

    return call


def fields(value, path=""):
    if isinstance(value, dict):
        return {field for name, part in value.items() for field in (f"{path}.{name}", *fields(part, f"{path}.{name}"))}
    return {field for part in value for field in fields(part, path)} if isinstance(value, list) else set()


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_every_flag_and_choice_is_still_there(command):
    commands = next(each for each in build_parser(QtRenderer)._actions if isinstance(each, argparse._SubParsersAction))
    now = {flag: each for each in commands.choices[command]._actions for flag in each.option_strings or [each.dest]}
    for flag, choices in INTERFACE["flags"][command].items():
        assert flag in now or (command, flag) == ("export", "trace")  # a positional's name is no part of a call
        assert [choice for choice in choices if choice not in now[flag].choices] == []


def test_its_trace_gives_the_same_json(printed):
    now = printed("stats", "trace.jsonl")
    assert {name: now[name] for name in INTERFACE["run"]} == INTERFACE["run"]


def test_its_head_guesses_as_it_did_and_run_prints_the_same_fields(printed):
    now, then = printed("run", *MODELS, "--prompt", "abcdefg", "--baseline", "--device", "cpu"), INTERFACE["run"]
    assert fields(now) >= fields(then)
    untimed = [name for name in then if name not in TIMED]
    assert [now[name] for name in untimed] == [then[name] for name in untimed]


@pytest.mark.parametrize("command", [["bench", "--repeats", "1"], ["lab", "depth"]], ids=lambda command: command[0])
def test_experiments_print_the_same_fields(printed, tmp_path, command):
    (tmp_path / "prompts.txt").write_text("abc")
    assert fields(printed(*command, *MODELS, "--prompts", tmp_path / "prompts.txt")) >= fields(INTERFACE[command[0]])


def test_its_lessons_play_with_their_views_and_numbers():
    session = Session(VIEWS.values())
    session.lesson.open([RELEASE / "lesson" / "lesson.json"])
    assert session.layout.shown == ["text", "round", "numbers", "timeline", "inspector"]
    assert (session.playback.cursor, session.playback.scene.selection) == (8, (1, "guess", 0))
    assert session.lesson.slide.text.startswith(f"{INTERFACE['run']['rounds'][1]['accepted']} of 2 after “")
    session.turn(1)
    assert session.layout.now.page == "compare"
    for path in sorted((RELEASE / "tour").iterdir()):
        lesson = load_lesson(path)
        lesson.check_views(VIEWS)
        assert not [text for index in range(len(lesson.steps)) if "{" in (text := lesson.slide(index).text)]


def test_its_preferences_open_whole(home):
    (home / "config").mkdir(exist_ok=True)
    shutil.copy(RELEASE / "preferences.json", home / "config")
    now = load_preferences()
    assert (now.settings.prompt, now.settings.k, now.settings.temperature) == ("mine", 7, 0.5)
    assert (now.theme, now.pace, now.baseline, now.recent) == ("dark", 2, False, ["trace.jsonl"])
    assert now.layout.keys() == {"window", "centre", "right", "across"}


@pytest.mark.parametrize("release", [RELEASE, SECOND], ids=lambda folder: folder.name)
def test_its_recordings_have_not_changed(release):
    for digest, name in map(str.split, (release / "recordings.sha256").read_text("utf-8").splitlines()):
        assert Path(name).stem in TITLES
        assert hashlib.sha256(recording_path(Path(name).stem).read_bytes()).hexdigest() == digest


def test_the_second_s_library_opens_whole_with_its_names_and_pins():
    shutil.copytree(SECOND / "library", store.library_folder())
    session = Session(VIEWS.values())
    library = open_library(session)
    entries = {entry.name: entry for entry in library.entries}
    assert (len(entries), library.entries[0].name, library.entries[0].pinned) == (7, "My first", True)
    assert [entry.name for entry in library.entries if store.is_watched(entry.id)] == ["From a client"]
    assert entries["From a client"].results == "28% accepted, 15 tokens"
    for entry in library.entries:
        library.open(entry)
        assert message(session) == ""
    library.open(entries["Turn 2: more"])
    settle(session)
    assert [turn.header.settings.prompt for turn in session.playback.scene.earlier_turns] == ["abcdefg"]
    library.open(entries["Lab: Tune"])
    assert session.lab.result.conclusion.endswith("0.88 times as fast (0.84 to 0.95).")
    library.open(entries["Lab: Is the output really unchanged? (accepting every guess) (incomplete)"])
    assert (session.lab.accept_all, session.lab.own_result.figures["passed"]) == (True, False)


@pytest.mark.parametrize("name", ["lesson", "lesson.zip"])
def test_the_second_s_lesson_and_zip_open_whole(name):
    [lesson] = find_lessons(SECOND / name)
    view, result = lesson.slide(0), lesson.slide(1).result
    assert (view.frame.trace.text, view.frame.trace.header.settings.system) == ("5muu5uouou5u", "be")
    assert (view.text.startswith("It wanted “"), view.step.notes, result.experiment) == (True, "Pause", "lossless")


def test_the_second_s_preferences_open_whole(home):
    (home / "config").mkdir(exist_ok=True)
    shutil.copy(SECOND / "preferences.json", home / "config")
    Session(VIEWS.values()).close()
    now, then = (json.loads((folder / "preferences.json").read_bytes()) for folder in (home / "config", SECOND))
    assert [name for name in then if now[name] != then[name]] == ["place"]
    shutil.copy(SECOND / "preferences.json", home / "config")
    (session := Session(VIEWS.values())).greet()
    assert (session.looks.theme, session.playback.trace.header.title, session.playback.cursor) == (
        "dark",
        TITLES["story"],
        9,
    )


def test_the_second_s_eagle3_head_guesses_as_it_did(monkeypatch):
    monkeypatch.chdir(SECOND)
    then, session = load_trace(SECOND / "library/379e0c2b9918.jsonl"), Session(VIEWS.values())
    now = run(session, then.header.settings)
    assert session.jobs.worker.shut_down(60)
    assert [[guess.token for guess in each.guesses] for each in now.rounds] == [
        [guess.token for guess in each.guesses] for each in then.rounds
    ]
