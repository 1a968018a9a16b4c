import subprocess
import sys
from pathlib import Path

from msgspec.structs import replace

from app.library import store
from app.library.recordings import recording_path
from app.trace.file import encode
from tests.sessions import finish, message, poll_until, run

DIE_WHILE_WRITING = """
import os, sys
from app.library import store
from app.library.recordings import recording_path
from app.trace.file import load_trace
with store.recording("dead") as journal:
    for event in load_trace(recording_path("sky")).events[:40]:
        journal.write(event)
    print(flush=True)
    sys.stdin.readline()
    os._exit(1)
"""


def names(session):
    return [entry.name for entry in session.library.found]


def test_a_run_is_there_tomorrow_with_its_name_models_and_results(open_session, pair):
    trace = run(open_session(), replace(pair, prompt="the first prompt"))
    assert store.run_path(trace.header.run_id).read_bytes() == encode(trace)
    session = open_session()
    session.show_page("runs")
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
    session.show_page("runs")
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
    assert len(store.entries()) == 3
    session.notices.accept()
    assert names(session) == ["<b>Mine</b>", "Code, easy to guess"]


def test_a_damaged_file_is_listed_and_says_why(session):
    store.run_path("broken").write_text("hello")
    store.run_path("broken").with_suffix(".entry").write_text("{")
    session.show_page("runs")
    session.library.open(session.library.entries[0])
    assert (names(session), "isn't a Draftscope trace" in message(session)) == (["Damaged"], True)


def test_a_run_is_left_alone_while_it_is_written_and_offered_once_its_process_has_died(open_session):
    command, pipe = [sys.executable, "-c", DIE_WHILE_WRITING], subprocess.PIPE
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], stdin=pipe, stdout=pipe) as writer:
        writer.stdout.readline()
        assert (store.take_interrupted(), store.entries()) == ([], [])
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
    session.show_page("runs")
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
    tomorrow.show_page("runs")
    entries = {entry.kind: entry for entry in tomorrow.library.entries}
    tomorrow.library.open(entries["result"])
    assert (tomorrow.layout.now.page, tomorrow.lab.result) == ("lab", stopped)
    tomorrow.library.open(entries["benchmark"])
    assert tomorrow.lab.benchmark == session.lab.benchmark
    tomorrow.library.open_run(tomorrow.lab.benchmark.runs[0])
    assert tomorrow.playback.trace.header.settings.prompt == "abc"
