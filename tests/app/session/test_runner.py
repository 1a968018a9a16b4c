import gc
import json
import weakref
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from draftscope.app.engine.branch import Branch
from draftscope.app.session.chat import all_turns
from draftscope.app.session.jobs.job import Job
from draftscope.app.settings.messages import Message
from draftscope.app.settings.presets import default_preset
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.file import save_trace
from draftscope.app.trace.rounds import Fate, TokenRef
from draftscope.app.trace.trace import Trace
from tests import tiny
from tests.app.servers.fake import FakeServer
from tests.hub import local_hub
from tests.sessions import finish, message, poll_until, run, settle


def test_it_opens_on_a_recording_with_its_prompt_ready_to_run(session):
    trace = session.playback.trace
    assert session.runs.is_recording(trace)
    assert session.setup.settings.prompt == trace.header.settings.prompt


def test_settings_change_between_runs_without_reloading(session, pair, monkeypatch):
    run(session, pair)
    monkeypatch.setattr("draftscope.app.models.pytorch.loading.load_model", None)
    trace = run(session, replace(pair, prompt="other", k=2, temperature=0.5))
    assert (trace.end.stop, trace.header.settings.k, len(session.runs.open)) == ("length", 2, 3)


def test_an_error_is_shown_and_the_session_stays_usable(session, pair, monkeypatch):
    for broken, cause in ((replace(pair, prompt=""), "prompt is empty"), (replace(pair, drafter="mtp"), "no MTP head")):
        run(session, broken)
        assert cause in message(session)
        assert session.on_stage()
    assert run(session, pair).end.stop == "length"
    assert not message(session)

    monkeypatch.setattr("draftscope.app.engine.assembly.Sampler", lambda *_, **__: 1 / 0)
    run(session, pair)
    log = Path(message(session).partition("The details are in ")[2].removesuffix("."))
    assert "ZeroDivisionError" in log.read_text("utf-8")


def test_the_old_run_leaves_the_stage_while_models_load_and_a_tour_begun_meanwhile_goes_on(session, pair, held):
    from draftscope.app.models.pytorch.networks.lean import LeanNetwork

    entered, released = held(LeanNetwork, "__init__")
    session.setup.replace_all(pair)
    session.run()
    poll_until(session, entered.is_set)
    assert not session.on_stage()
    session.lesson.start_tour()
    slide = session.lesson.slide
    released.set()
    finish(session)
    assert (session.lesson.slide, session.playback.trace) == (slide, slide.frame.trace)
    assert session.runs.open[-1].end.stop == "length"


def test_a_download_is_sized_and_asked_for_first_whatever_starts_it(session, pair, tmp_path, monkeypatch):
    with local_hub(pair.target, tmp_path / "hub", monkeypatch):
        session.setup.set_race(False)
        header, *rest = run(session, replace(pair, drafter="lookup")).events
        remote = replace(header, settings=replace(header.settings, target="someone/tiny"))
        save_trace(Trace.of([remote, *rest]), tmp_path / "t.jsonl")
        session.runs.open_file(tmp_path / "t.jsonl")
        session.comparison.race_against_plain(session.playback.trace)
        finish(session)
        assert message(session) == "This needs a download of 1 MB: tiny."
        assert not list((tmp_path / "hub").rglob("*.safetensors"))
        session.notices.accept()
        finish(session)
    assert session.layout.now.page == "compare"
    assert session.comparison.pair[0].tokens == session.comparison.pair[1].tokens


@pytest.mark.parametrize("moment", ["load", "pass"])
def test_stop_frees_the_session_at_any_moment_and_no_model_is_held_twice(session, pair, held, moment, monkeypatch):
    from draftscope.app.models.pytorch.networks.lean import LeanNetwork

    monkeypatch.setattr("draftscope.app.session.jobs.jobs._STOP_PATIENCE_S", 0.05)
    monkeypatch.setattr("draftscope.app.session.jobs.thread._PATIENCE_S", 0.05)
    networks, build = [], LeanNetwork.__init__

    def counting(network, *arguments, **named):
        build(network, *arguments, **named)
        networks.append(weakref.ref(network))

    monkeypatch.setattr(LeanNetwork, "__init__", counting)
    if moment == "load":
        entered, released = held(LeanNetwork, "__init__", lambda network, name, *rest: name == pair.draft_model)
    else:
        entered, released = held(LeanNetwork, "forward", lambda network, ids, cache, *rest: cache.length > 30)
    session.setup.replace_all(pair)
    session.run()
    poll_until(session, entered.is_set)
    session.jobs.stop()
    stopped = finish(session)
    if moment == "pass":
        assert (stopped.end.stop, stopped.whole_rounds > 0) == ("cancelled", True)
    session.run()
    poll_until(session, lambda: session.jobs.progress.message.startswith("Waiting for the stopped job"))
    released.set()
    assert last_frame(finish(session)).same_as_plain
    assert len(networks) == 2  # one target and one draft
    for thread in session.jobs.threads:
        thread.join(60)
    gc.collect()
    assert sum(network() is not None for network in networks) == 2


def test_the_rest_of_the_plain_run_can_be_skipped_and_the_speed_up_stays(session, pair, held):
    from draftscope.app.engine.plain_run import PlainRun

    entered, released = held(PlainRun, "step", lambda plain: plain.passes == 37)
    session.setup.replace_all(pair)
    session.run()
    poll_until(session, lambda: entered.is_set() and session.runner.catching_up)
    session.runner.skip_plain_run()
    released.set()
    trace = finish(session)
    assert (trace.end.stop, trace.baseline, len(trace.paired_s) - 1) == ("length", None, trace.whole_rounds)
    assert last_frame(trace).speed_up > 0


def test_an_edited_guess_goes_on_as_a_new_run_and_keeps_the_old(session, pair):
    original = run(session, pair)
    index = next(index for index, round_ in enumerate(original.rounds) if index and len(round_.path) > 1)
    wrong = tiny.LETTERS[(original.rounds[index].emitted[1] + 1) % 62]
    session.runner.replace_guess(TokenRef(index, "guess", 1), wrong)
    branch = finish(session)
    assert session.runs.open[-2:] == [original, branch]
    assert (branch.tokens, branch.rounds[:index]) == (original.tokens, original.rounds[:index])
    assert [branch.rounds[index].guess_fate(slot) for slot in (0, 1)] == [Fate.ACCEPTED, Fate.REJECTED]
    assert session.playback.cursor == 1 + 4 * index


@pytest.mark.parametrize(
    ("after_guess", "typed", "meant"),
    [
        (-1, "blue", " blue"),
        (-1, "green", " green"),
        (-1, " red", " red"),
        (-1, ",", ","),
        (0, "because", " blue because"),
    ],
)
def test_a_typed_guess_gets_the_space_that_is_meant(recording, after_guess, typed, meant):
    trace = recording("sky")
    assert trace.text_of(Branch.at(trace, 1).tokens) == "The sky appears"
    assert Branch.at(trace, 1, typed, after_guess).guess == meant


def test_no_trace_can_make_the_app_run_a_file(session, pair, tmp_path):
    (tmp_path / "other.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    header, *rest = run(session, pair).events
    settings = replace(header.settings, drafter="custom", drafter_file=str(tmp_path / "other.py"))
    save_trace(Trace.of([replace(header, settings=settings), *rest]), tmp_path / "t.jsonl")
    session.runs.open_file(tmp_path / "t.jsonl")
    session.runner.what_if()
    assert finish(session).header.settings.drafter_file == ""
    assert not (tmp_path / "ran").exists()


def say(session, text):
    session.setup.set(prompt=text)
    session.runner.reply()
    return finish(session)


def test_a_chat_goes_on_reads_only_its_new_tokens_and_can_be_edited(open_session, pair):
    session = open_session()
    first = run(session, replace(pair, max_new_tokens=8))
    second, third = say(session, "more"), say(session, "again")
    said = [first.header.settings.prompt, first.text, "more", second.text]
    assert [turn.content for turn in third.header.settings.history] == said
    chats = [(turn.header.chat.id, turn.header.chat.turn) for turn in (first, second, third)]
    assert chats == [(first.header.chat.id, number) for number in (1, 2, 3)]
    assert third.prefill.reused >= len(second.header.prompt_ids)
    assert third.tokens == tiny.plain_generate(third.header.settings, third.header.prompt_ids)
    assert session.playback.scene.earlier_turns == (first, second)

    session.runs.show(second)
    assert all_turns(second, session.runs.open) == (first, second, third)
    session.runner.edit_message()
    session.setup.set(prompt="other")
    session.run()
    edited = finish(session)
    assert (edited.header.settings.history, edited.header.chat) == (second.header.settings.history, second.header.chat)
    session.runner.regenerate()
    assert finish(session).tokens == edited.tokens

    tomorrow = open_session()
    tomorrow.library.open_run(third.header.run_id)
    settle(tomorrow)
    assert [turn.text for turn in tomorrow.playback.scene.earlier_turns] == [first.text, second.text]


def test_a_pasted_or_dropped_conversation_becomes_the_history(session, tmp_path):
    turns = [{"role": role, "content": text} for role, text in (("user", "a"), ("assistant", "b"), ("user", "c"))]
    assert not session.setup.take_pasted("just text")
    assert session.setup.take_pasted(json.dumps(turns))
    expected = ("c", (Message("user", "a"), Message("assistant", "b")))
    assert (session.setup.settings.prompt, session.setup.settings.history) == expected
    session.setup.set(prompt="", history=())
    (tmp_path / "chat.json").write_text(json.dumps({"messages": turns}))
    session.open_dropped(tmp_path / "chat.json")
    assert (session.setup.settings.prompt, session.setup.settings.history) == expected


@pytest.fixture
def installed(monkeypatch):
    """Without llama-cpp-python, until it is installed."""
    from draftscope.app.models.llamacpp import install

    installed = []
    monkeypatch.setattr(install, "_installed_version", lambda: installed[0] if installed else None)
    monkeypatch.setattr(install, "_has_compiler", lambda: True)
    monkeypatch.setattr(install, "can_install", lambda: True)
    monkeypatch.setattr(install, "install", lambda monitor: installed.append(install.VERSION))
    return installed


def test_a_gguf_file_without_the_extra_says_what_is_needed_and_offers_it(session, tmp_path, installed):
    from tests import tiny_gguf

    tiny_gguf.write_header(tmp_path / "model.gguf", "gemma2")  # only llama.cpp can tell that it is no model
    session.setup.set(drafter="lookup")
    session.open_dropped(tmp_path / "model.gguf")
    session.run()
    finish(session)
    assert ("minutes" in message(session), session.notices.current.offer) == (True, "Install")
    assert message(session).startswith("model.gguf needs the back end llama.cpp, because its family, `gemma2`")
    session.notices.accept()
    finish(session)
    assert installed
    assert "model.gguf" in message(session)


def test_a_gguf_file_runs_without_the_extra_and_is_regenerated_on_the_same_kernels(session, tmp_path, installed):
    from draftscope.app.models.llamacpp import install
    from tests import tiny_gguf

    target = tiny_gguf.write(tiny_gguf.endless_model(), tmp_path / "model.gguf")
    session.setup.set(target=target, drafter="lookup", prompt="abc", max_new_tokens=4, k=2, device="cpu")
    session.run()
    first = finish(session).header
    installed.append(install.VERSION)
    session.runner.regenerate()
    second = finish(session).header
    assert first.run_id != second.run_id
    assert first.target.kernel == second.target.kernel == "compiled F32"


def test_a_first_gguf_run_from_the_hub_asks_to_install_and_to_download_once_each(session, installed, monkeypatch):
    monkeypatch.setattr(
        "draftscope.app.engine.prerequisites.missing_downloads", lambda plan, monitor: {plan.names[0]: 10**6}
    )
    monkeypatch.setattr("draftscope.app.session.runner.run_work", lambda *_: iter(started.append(1) or ()))
    started, asked = [], []
    session.setup.set(target="someone/tiny-GGUF:Q8_0", drafter="lookup", backend="llama.cpp")
    session.run()
    while finish(session) and session.notices.current and len(asked) < 4:
        asked.append(session.notices.current.offer)
        session.notices.accept()
    assert (asked, len(installed), started) == (["Install", "Download"], 1, [1])


def test_tuning_on_the_user_s_own_llama_server_needs_no_binding(session, installed, tmp_path):
    (tmp_path / "model.gguf").write_bytes(b"not a model")
    session.setup.set(target=str(tmp_path / "model.gguf"), drafter="lookup")
    session.lab.set_tuning(llama_server="no-such-server")
    session.lab.show("tune")
    session.lab.run()
    finish(session)
    assert ("no-such-server" in message(session), session.notices.current.offer) == (True, "")


@pytest.mark.parametrize("cause", ["a full context", "a server's error", "an early stop", "a download"])
def test_a_reply_that_cannot_start_stays_in_the_box_and_can_be_sent_again(session, pair, cause, held, monkeypatch):
    from draftscope.app.models.pytorch.networks.lean import LeanNetwork

    first, typed = run(session, replace(pair, max_new_tokens=8)), "more" * (9000 if cause == "a full context" else 1)
    session.setup.set(prompt=typed)
    with monkeypatch.context() as patch, closing(FakeServer()) as server:
        if cause == "a server's error":
            session.setup.set(server=server.url)
        elif cause == "a download":
            patch.setattr("draftscope.app.engine.prerequisites.missing_downloads", lambda plan, monitor: {"big": 10**9})
        elif cause == "an early stop":
            entered, released = held(LeanNetwork, "forward")
        session.runner.reply()
        if cause == "an early stop":
            poll_until(session, entered.is_set)
            session.jobs.stop()
            finish(session)
            released.set()
        assert (finish(session), session.setup.chosen.prompt) == (first, typed)
    session.setup.set(server="", prompt="more")
    session.runner.reply()
    assert len(finish(session).header.settings.history) == 2
    assert session.setup.chosen.prompt == ""


def test_what_is_typed_while_a_reply_starts_is_left_alone(session, pair):
    run(session, replace(pair, max_new_tokens=8))
    session.runner.reply()
    session.setup.set(prompt="and next")
    finish(session)
    assert session.setup.chosen.prompt == "and next"


@pytest.fixture
def loading(session, pair, held):
    """A run whose models load until the event is set."""
    from draftscope.app.models.pytorch.networks.lean import LeanNetwork

    entered, released = held(LeanNetwork, "__init__")
    session.setup.replace_all(pair)
    session.run()
    poll_until(session, entered.is_set)
    return released


def leave_for(session, place):
    session.lesson.start_tour() if place == "the tour" else session.show_page(place)


@pytest.mark.parametrize("place", ["lab", "runs", "compare", "the tour"])
def test_coming_back_while_a_run_loads_shows_its_progress_and_then_the_run(session, pair, loading, place):
    leave_for(session, place)
    session.escape()
    assert session.runner.awaited == pair
    loading.set()
    assert (finish(session).header.settings.target, message(session)) == (pair.target, "")


@pytest.mark.parametrize("place", ["lab", "the tour"])
def test_a_run_that_ends_while_the_user_is_away_says_so_and_is_there_on_return(session, pair, loading, place):
    leave_for(session, place)
    before = session.layout.now
    loading.set()
    finish(session)
    assert (session.layout.now, message(session)) == (before, "Your run has finished.")
    session.show_page("watch")
    assert (session.playback.trace.header.settings.target, message(session)) == (pair.target, "")


def test_a_run_does_not_take_the_stage_from_one_that_was_opened_meanwhile(session, pair, loading):
    session.runs.open_recording("story")
    loading.set()
    assert finish(session).header.title == "A story, hard to guess"
    session.notices.accept()
    assert session.playback.trace.header.settings.target == pair.target


def test_a_run_goes_on_in_a_home_that_cannot_be_written_and_counts_as_unsaved(
    open_session, pair, tmp_path, monkeypatch
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path / "file" / "home"))  # root may write to a read-only folder
    session = open_session()
    session.greet()
    assert run(session, replace(pair, prompt="mine")).end.stop == "length"
    assert "isn't kept unless you save it" in message(session)
    session.sync()
    assert session.unsaved_work() == ["the run “mine”"]
    session.runs.save(tmp_path / "mine.jsonl")
    assert session.unsaved_work() == []


def test_a_job_whose_receiver_fails_ends_with_the_error(session):
    session.jobs.start(Job(lambda *_: iter(["message"]), receive=lambda messages: 1 / 0))
    finish(session)
    assert "ZeroDivisionError" in message(session)


def test_a_threshold_goes_with_its_run_s_branches_and_not_with_another_preset(session, pair):
    run(session, replace(pair, max_new_tokens=8, draft_p_min=0.3))
    session.setup.apply_preset(default_preset())
    assert (session.setup.settings.draft_p_min, session.runner.branch_settings().draft_p_min) == (0, 0.3)
