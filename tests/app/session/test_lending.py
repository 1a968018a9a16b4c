"""A server's run gets its plain speed from the library, or from its own passes."""

from itertools import cycle

import pytest
from msgspec.structs import replace

from draftscope.app.analysis.plain_source import RACING_ENGINES, how_to_get_plain, source_sentence
from draftscope.app.library import index, store
from draftscope.app.library.reply_speeds import plain_for, speed_of
from draftscope.app.servers.registry import SERVERS
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.events import Chat, Replayed
from draftscope.app.trace.file import encode, save_trace
from tests.server_traces import KINDS
from tests.sessions import open_library, settle
from tests.timed_replies import MODEL, drafted, plain, reply, unstreamed

OTHER = {"prompt": "Something else"}


def lent(run, *replies):
    found = plain_for(speed_of(run), filter(None, map(speed_of, replies)))
    return found and (found.source, round(found.tokens_per_s, 2))


def lookup(**options):
    """It guesses only once its text repeats."""
    return reply([(1, 0, 0.08)] * 13 + [(4, 3, 0.2)] * 2, **{"words": cycle("abcdefghijkl")} | options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"settings": {"server": "http://localhost:9999/v1"}},
        {"end": {"users": 1.1}},
        {"told": False, "end": {"arrivals": "singly"}},
        {"target": replace(MODEL, parameters=0)},
    ],
)
def test_the_same_prompt_on_the_same_model_lends_its_speed(options):
    assert lent(drafted(), plain(0.05, settings=OTHER), plain(**options)) == ("same prompt", 10)


@pytest.mark.parametrize(
    "options",
    [
        {"target": replace(MODEL, name="target-q4.gguf")},
        {"target": replace(MODEL, kernel="Ollama")},
        {"target": replace(MODEL, parameters=7)},
        {"settings": {"server": "http://gpu.lan:8080"}},
        {"settings": {"server": ""}},
        {"settings": {"prompt": "long " * 1000}},
        {"end": {"users": 2.0}},
        {"end": {"arrivals": "buffered"}},
        {"told": False},
        {"told": False, "end": {"arrivals": "gathered"}},
        {"told": False, "end": {"arrivals": "singly"}, "label": "on"},
        {"replayed": Replayed("a", True)},
        {"tokens": 5},
    ],
)
def test_what_may_not_be_plain_or_comparable_lends_nothing(options):
    assert lent(drafted(label="on"), plain(**options), drafted()) is None


def test_only_a_run_that_speculated_borrows_and_only_if_its_model_is_known():
    assert lent(plain(), plain()) is None
    assert speed_of(KINDS["uncounted"]()).decoding == "unknown"
    unnamed = replace(MODEL, name="the server's model")
    assert lent(drafted(target=unnamed), plain(target=unnamed)) is None
    generic = replace(MODEL, kernel="")
    assert lent(drafted(target=generic), plain(target=generic, settings={"server": "http://127.0.0.1:1"})) is None


def test_other_replies_give_the_median_of_the_nearest_in_time():
    replies = [plain(seconds, settings=OTHER) for seconds in (9, 9, 9, 1, 0.05, 0.1, 0.125, 0.01)]
    assert lent(drafted(), *replies) == ("other replies", 10)


def test_a_lookup_has_its_own_passes_but_a_draft_model_that_paused_has_not():
    assert lent(lookup(), plain(settings=OTHER)) == ("own passes", 12.5)
    assert lent(lookup(), plain(0.05)) == ("same prompt", 20)
    assert lent(lookup(), plain(0.5)) == ("own passes", 12.5)  # no plain pass is slower than those
    assert lent(lookup(words=None)) is None
    assert lent(lookup(told=False)) is None  # a round of one token may have had guesses


@pytest.mark.parametrize("run", [drafted, lambda: drafted(told=False), unstreamed])
@pytest.mark.parametrize("plain_first", [True, False])
def test_the_view_and_the_row_have_the_speed_up_whichever_came_first(open_session, run, plain_first):
    session = open_session()
    trace = run()
    if plain_first:
        store.add_run(plain(label="off"))
    session.library.open_run(store.add_run(trace))
    settle(session)
    shown = session.playback.trace
    if not plain_first:
        assert (last_frame(shown).speed_up, "speculation off" in how_to_get_plain(shown)) == (None, True)
        later = plain(label="off")
        session.runs.add(later, store.run_path(store.add_run(later)))
        settle(session)
    assert last_frame(shown).speed_up == pytest.approx(0.5)
    assert "timed apart, on a plain reply to the same prompt (“off”" in source_sentence(shown)
    assert shown.events == trace.events
    assert encode(trace) == store.run_path(trace.header.run_id).read_bytes()

    library = open_library(open_session())
    [own] = [entry for entry in library.entries if entry.id == trace.header.run_id]
    assert library.results_of(own).startswith("×0.50 (timed apart), 5.0 tokens/s, ")
    assert ("inferred 2.0 tokens a round" in own.results) == trace.rounds_inferred
    library.search("“off")
    [lender] = library.found
    assert lender.results == "10.0 tokens/s, 21 tokens"
    index.delete(lender)
    session.runs.show(shown)
    settle(session)
    assert last_frame(shown).speed_up is None


def test_a_file_from_elsewhere_borrows_nothing_from_this_machine(session, tmp_path):
    store.add_run(plain(0.05))
    open_library(session)
    for trace, speed in ((drafted(), None), (lookup(), pytest.approx(12.5))):
        save_trace(trace, tmp_path / "theirs.jsonl")
        session.runs.open_file(tmp_path / "theirs.jsonl")
        settle(session)
        assert session.playback.trace.plain_speed == speed


def test_the_hint_offers_a_race_where_the_engine_has_a_switch():
    assert set(RACING_ENGINES) == {name for name, kind in SERVERS.items() if kind.switch}
    assert "Race plain" in how_to_get_plain(drafted(target=replace(MODEL, kernel="Ollama")))
    assert "Race plain" not in how_to_get_plain(drafted())


def test_a_watched_chat_is_listed_in_order_and_opens_with_its_earlier_turns(session):
    turns = [("a", 1, "a1"), ("b", 1, "b1"), ("a", 2, "a2"), ("a", 2, "a2 with tools"), ("b", 2, "b2"), ("a", 3, "a3")]
    for number, (chat, turn, prompt) in enumerate(turns):
        trace = plain(tokens=2, chat=Chat(chat, turn), settings={"prompt": prompt}, end={"users": 1.0})
        save_trace(trace, store.writable_folder() / f"2026-01-01-120000-{number:04}-abc.jsonl")
    library = open_library(session)
    assert [entry.prompt for entry in library.entries] == ["a1", "a2", "a2 with tools", "a3", "b1", "b2"]
    library.open(library.entries[3])
    settle(session)
    assert [turn.header.settings.prompt for turn in session.playback.scene.earlier_turns] == ["a1", "a2 with tools"]
