import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

from draftscope.app.library import index, store
from draftscope.app.library.recordings import recording_path
from draftscope.app.library.usage import usage_in_words
from draftscope.app.results import bundled_result
from draftscope.app.trace.events import Replayed
from draftscope.app.trace.file import encode, save_trace
from draftscope.app.trace.trace import Trace
from draftscope.app.tuning.results import DraftConfig, DraftSource, Flags, MeasuredSpeedUp, Trial, TuneResult
from tests.sessions import finish, message, open_library, poll_until, run, settle

DIE_WHILE_WRITING = """
import os, sys
from draftscope.app.library import store
from draftscope.app.library.recordings import recording_path
from draftscope.app.trace.file import load_trace
with store.recording("dead") as journal:
    for event in load_trace(recording_path("sky")).events[:40]:
        journal.write(event)
    print(flush=True)
    sys.stdin.readline()
    os._exit(1)
"""


KILLED_WHILE_MOVING = """
import errno, os, shutil
from draftscope.app.session.session import Session
from tests.sessions import VIEWS, settle

def on_another_file_system(source, target):
    raise OSError(errno.EXDEV, "Invalid cross-device link")

def cut(descriptor):
    os.ftruncate(descriptor, 5000)
    os._exit(9)

def copy(source, target, **options):
    open(target, "wb").write(open(source, "rb").read(5000))
    os._exit(9)

os.rename, os.fsync, shutil.copyfile = on_another_file_system, cut, copy
session = Session(VIEWS)
session.greet()
settle(session)
"""
on_posix = pytest.mark.skipif(os.name != "posix", reason="Windows has no such permissions")


def names(session):
    settle(session)
    return [entry.name for entry in session.library.found]


def test_a_run_is_there_tomorrow_with_its_name_models_and_results(open_session, pair):
    trace = run(open_session(), replace(pair, prompt="the first prompt"))
    assert store.run_path(trace.header.run_id).read_bytes() == encode(trace)
    session = open_session()
    open_library(session)
    [entry] = session.library.entries
    assert (entry.name, entry.created) == ("the first prompt", trace.header.created)
    assert entry.models.startswith("target + draft")
    assert f"{trace.totals[-1].acceptance_rate:.0%} accepted, 40 tokens" in entry.results
    session.library.open(entry)
    assert (session.layout.now.page, session.playback.trace.tokens) == ("watch", trace.tokens)


def test_search_rename_pin_delete_and_compare(session, recording):
    for name in ("code", "story", "sky"):
        store.add_run(recording(name))
    library = session.library
    open_library(session)
    assert names(session)[0] == "Why the sky is blue"
    library.search("LIGHTHOUSE 1.7b")
    [story] = library.found
    library.rename(story, " <b>Mine</b> ")
    library.select(library.found)
    library.toggle_pinned()
    library.search("")
    assert names(session) == ["<b>Mine</b>", "Why the sky is blue", "Code, easy to guess"]

    library.select(library.found[:2])
    library.compare()
    assert [lane.title for lane in session.comparison.pair] == ["A story, hard to guess", "Why the sky is blue"]
    library.ask_to_delete()
    assert len(list(index.listed())) == 3
    session.notices.accept()
    assert names(session) == ["<b>Mine</b>", "Code, easy to guess"]


def test_a_damaged_file_is_listed_and_says_why(session):
    store.writable_folder()
    store.run_path("broken").write_text("hello")
    store.run_path("broken").with_suffix(".entry").write_text("{")
    open_library(session)
    session.library.open(session.library.entries[0])
    assert (names(session), "isn't a Draftscope trace" in message(session)) == (["Damaged"], True)


def test_a_run_is_left_alone_while_it_is_written_and_offered_once_its_process_has_died(open_session):
    command, pipe = [sys.executable, "-c", DIE_WHILE_WRITING], subprocess.PIPE
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], stdin=pipe, stdout=pipe) as writer:
        writer.stdout.readline()
        assert (store.take_interrupted(), list(index.listed())) == ([], [])
    session = open_session()
    session.greet()
    assert "1 unfinished run" in message(session)
    session.notices.accept()
    assert 0 < session.playback.trace.whole_rounds < 10
    assert store.take_interrupted() == []


def test_runs_that_the_first_release_kept_move_into_the_library(session, home):
    for folder, name in (("earlier", "2026-12-25 16.42.24 ea2d629855f3"), ("unsaved", "17_0-0123456789ab")):
        (home / "cache" / folder).mkdir(parents=True)
        (home / "cache" / folder / f"{name}.jsonl").write_bytes(recording_path("code").read_bytes())
    session.greet()
    open_library(session)
    assert names(session) == ["Code, easy to guess"] * 2
    session.library.open(session.library.entries[0])
    assert len(session.playback.trace.tokens) == 96


def test_a_stopped_result_and_a_benchmark_are_kept_and_its_rows_open_their_runs(open_session, pair, tmp_path):
    session = open_session()
    session.setup.replace_all(replace(pair, max_new_tokens=12))
    session.show_page("lab")
    (tmp_path / "mine.txt").write_text("abc\n")
    session.lab.open_prompts(tmp_path / "mine.txt")
    session.lab.show("lossless")
    session.run()
    poll_until(session, lambda: session.lab.own_result)
    session.jobs.stop()
    finish(session)
    stopped = session.lab.result
    assert not stopped.complete
    session.lab.show("bench")
    session.run()
    finish(session)

    tomorrow = open_session()
    open_library(tomorrow)
    entries = {entry.kind: entry for entry in tomorrow.library.entries}
    tomorrow.library.open(entries["result"])
    assert (tomorrow.layout.now.page, tomorrow.lab.result) == ("lab", stopped)
    tomorrow.library.open(entries["benchmark"])
    assert tomorrow.lab.benchmark == session.lab.benchmark
    tomorrow.library.open_run(tomorrow.lab.benchmark.runs[0])
    assert tomorrow.playback.trace.header.settings.prompt == "abc"


def older_run(home):
    (home / "cache/earlier").mkdir(parents=True)
    return Path(shutil.copy(recording_path("code"), home / "cache/earlier/run.jsonl"))


def test_a_move_that_is_killed_leaves_no_cut_run_and_is_finished_later(session, home):
    source = older_run(home)
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_MOVING], cwd=Path(__file__).parents[3]).returncode == 9
    assert not store.run_path("run").exists()
    session.greet()
    settle(session)
    assert (store.run_path("run").read_bytes(), source.exists()) == (recording_path("code").read_bytes(), False)


def test_a_run_that_an_earlier_move_has_cut_is_made_whole_and_another_of_its_name_is_kept(session, home):
    whole = older_run(home).read_bytes()
    shutil.copy(recording_path("story"), home / "cache/earlier/other.jsonl")
    store.writable_folder()
    store.run_path("run").write_bytes(whole[:5000])
    shutil.copy(recording_path("sky"), store.run_path("other"))
    session.greet()
    open_library(session)
    assert store.run_path("run").read_bytes() == whole
    assert sorted(names(session)) == ["A story, hard to guess", "Code, easy to guess", "Why the sky is blue"]


def open_to_others(folder):
    return [path.name for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077]


@on_posix
def test_all_that_holds_the_user_s_words_is_private(session, pair, home, recording):
    run(session, pair)
    store.add_run(recording("sky"))
    store.add_measurement(bundled_result("depth"))
    library = open_library(session)
    library.select(library.entries)
    library.toggle_pinned()
    session.editor.new("Mine")
    session.close()
    assert len(store.file_names()) == 6
    assert open_to_others(store.library_folder()) == []
    for path in ("config/preferences.json", "config/lessons"):
        assert (home / path).stat().st_mode & 0o077 == 0


@on_posix
def test_an_existing_library_is_made_private_at_launch_but_not_what_its_links_lead_to(session, tmp_path):
    store.library_folder().mkdir(parents=True)
    store.library_folder().chmod(0o755)
    for path in (store.run_path("old"), tmp_path / "shared.jsonl"):
        shutil.copy(recording_path("sky"), path)
        path.chmod(0o644)
    store.run_path("link").symlink_to(tmp_path / "shared.jsonl")
    session.greet()
    settle(session)
    assert open_to_others(store.library_folder()) == ["link.jsonl"]


def add_reply(trace, name, days, watched=True):
    created = (datetime.now(UTC) - timedelta(days=days, minutes=1)).isoformat(timespec="seconds")
    header = replace(
        trace.header, title=name, created=created, settings=replace(trace.header.settings, server="http://s")
    )
    entry_id = f"2026-01-01-120000-{len(store.file_names()):04}-abcdef012345" if watched else name
    save_trace(Trace.of([header, *trace.events[1:]]), store.writable_folder() / f"{entry_id}.jsonl")


def test_watched_chats_are_sized_and_cleared_by_age_but_never_a_marked_one_or_the_user_s_own(session, recording):
    for name, days in (("new", 29), ("old", 30), ("pinned", 90), ("renamed", 91)):
        add_reply(recording("sky"), name, days)
    add_reply(recording("sky"), "own", 92, watched=False)
    library = open_library(session)
    sizes = [path.stat().st_size for path in sorted(store.library_folder().glob("*.jsonl"))]
    assert usage_in_words(library.entries) == (
        f"The library holds 5 entries in {sum(sizes) / 1e3:.0f} kB, "
        f"of which 4 watched replies in {sum(sizes[:4]) / 1e3:.0f} kB."
    )
    library.select([library.entries[2]])
    library.toggle_pinned()
    library.rename(library.entries[3], "mine")
    library.clear_watched(30)
    assert names(session) == ["pinned", "new", "mine", "own"]
    assert len(store.file_names()) == 8


def test_a_cleared_reply_takes_its_replays_along(session, recording):
    sky = recording("sky")
    add_reply(sky, "old", 30)
    for name, original in (("its", "abcdef012345"), ("another's", "fedcba")):
        header = replace(sky.header, run_id=original[::-1], title=name, replayed=Replayed(original, on_server=True))
        store.add_run(Trace.of([header, *sky.events[1:]]))
    open_library(session).clear_watched(30)
    assert names(session) == ["another's"]


def test_a_standing_choice_clears_at_launch_until_another_window_takes_it_back(open_session, recording):
    add_reply(recording("sky"), "old", 8)
    first = open_session()
    first.greet()
    assert len(open_library(first).entries) == 1
    first.retention.choose(7)
    first.close()
    second, third = open_session(), open_session()
    second.greet()
    assert open_library(second).entries == []
    add_reply(recording("sky"), "old", 8)
    second.retention.choose(0)
    third.greet()
    assert len(open_library(third).entries) == 1


def test_two_windows_keep_each_other_s_names_and_pins(open_session, recording):
    store.add_run(recording("sky"))
    first, second, third = (open_session() for _ in range(3))
    for each in (first, second, third):
        open_library(each).select(each.library.entries)
    first.library.toggle_pinned()
    settle(first)
    second.library.rename(second.library.entries[0], "Mine")
    settle(second)
    third.library.ask_to_delete()
    third.notices.accept()
    settle(third)
    assert [(entry.name, entry.pinned) for entry in index.listed()] == [("Mine", True)]


def test_opening_the_page_or_a_chat_reads_no_other_run_before_it_returns(open_session, pair, recording, monkeypatch):
    turn = run(open_session(), pair)
    for name in ("sky", "code"):
        store.add_run(recording(name))
    session, appended = open_session(), []
    append = Trace.append
    monkeypatch.setattr(Trace, "append", lambda *arguments: appended.append(append(*arguments)))
    session.library.open_run(turn.header.run_id)
    session.show_page("runs")
    assert len(appended) == len(turn.events) - 1
    monkeypatch.setattr("draftscope.app.session.chores._SLICE_S", 1e-6)  # so a slice is a single step
    while session.chores.busy:
        appended.clear()
        session.chores.work()
        assert len(appended) <= 1
    assert [bool(entry.results) for entry in session.library.entries] == [True] * 3


def test_a_damaged_turn_does_not_keep_the_rest_of_its_chat_shut(open_session, pair):
    session = open_session()
    first = run(session, pair)
    session.setup.set(prompt="more")
    session.runner.reply()
    second = finish(session)
    open_library(session)
    with store.run_path(first.header.run_id).open("a") as file:
        file.write("{\n{\n")
    tomorrow = open_session()
    tomorrow.library.open_run(second.header.run_id)
    settle(tomorrow)
    assert (tomorrow.playback.trace.tokens, message(tomorrow)) == (second.tokens, "")


def reopened(session):
    [entry] = open_library(session).entries
    session.library.open(entry)
    return entry


def test_a_tuning_result_reopens_with_its_notes_and_flags(open_session, pair, monkeypatch):
    measured = Trial(DraftConfig(DraftSource("lookup"), 4), 1.5, MeasuredSpeedUp(1.6, (1.5, 1.7), 5, 1, 0))
    flags = [Flags(engine, ("--flag",), "--flag", True, "A remark.") for engine in ("llama.cpp", "vLLM")]
    result = TuneResult(target="t", engine="e", candidates=[measured], notes=["A note."], flags=flags, pays=True)
    monkeypatch.setattr("draftscope.app.tuning.search.tune", lambda *arguments: iter([result]))
    session = open_session()
    session.setup.replace_all(pair)
    session.lab.show("tune")
    session.lab.run()
    finish(session)
    reopened(tomorrow := open_session())
    assert (tomorrow.lab.topic, tomorrow.lab.tuning, tomorrow.lab.result) == ("tune", result, session.lab.result)


def test_a_result_of_accepting_every_guess_reopens_as_that(session):
    store.add_measurement(broken := replace(bundled_result("lossless-broken"), target="mine"))
    assert "accepting every guess" in reopened(session).name
    assert (session.lab.accept_all, session.lab.own_result) == (True, broken)
    session.lab.set_accept_all(False)
    assert session.lab.result == bundled_result("lossless")


def test_closing_the_window_keeps_what_the_lab_has_measured_so_far(open_session, pair):
    session = open_session()
    session.setup.replace_all(pair)
    session.lab.show("lossless")
    session.lab.run()
    poll_until(session, lambda: session.lab.own_result)
    session.close()
    reopened(tomorrow := open_session())
    assert tomorrow.lab.own_result == session.lab.own_result
