from msgspec.structs import replace

from draftscope.app.analysis.differences import differences_in_words
from draftscope.app.trace.events import ModelInfo
from draftscope.app.trace.file import save_trace
from tests.app.servers import fake
from tests.server_traces import KINDS, traced
from tests.sessions import finish, message, open_library, run


def opened(session, trace, folder):
    save_trace(trace, folder / "reply.jsonl")
    session.runs.open_file(folder / "reply.jsonl")
    return session.playback.trace


def test_a_replay_takes_the_stage_and_offers_a_ranking_with_the_servers_row(session, tmp_path, monkeypatch):
    monkeypatch.setattr("draftscope.app.engine.replay.at_hand.local_models", lambda folders: [])
    original = opened(session, KINDS["rounds"](), tmp_path)
    session.replaying.replay(replace(session.replaying.settings, drafter="oracle"))
    trace = finish(session)
    assert trace.header.replayed.run_id == original.header.run_id and trace.text == original.text
    assert "not the server's" in message(session) and f"Server: {original.totals[-1].accepted} of" in message(session)
    assert session.replaying.original is original and not session.runner.can_branch()
    session.notices.accept()
    finish(session)
    result = session.lab.result
    assert session.layout.now.page == "lab" and result.complete
    assert sorted(row.name for row in result.ranking) == ["Lookup", "Oracle (the ceiling)", "The server"]
    assert sorted(entry.kind for entry in open_library(session).entries) == ["result", "run"]


def test_regenerating_says_what_differs_and_nothing_if_nothing_does(session, pair, tmp_path):
    short = replace(pair, max_new_tokens=4)
    run(session, short)
    session.runner.regenerate()
    finish(session)
    assert message(session) == ""
    opened(
        session, traced(fake.recorded("model-chat"), temperature=0.7, top_p=0.9, seed=5, max_new_tokens=24), tmp_path
    )
    session.setup.replace_all(replace(short, temperature=0.7))
    session.runner.regenerate()
    finish(session)
    said = message(session)
    assert all(
        part in said for part in ("model target (was", "(was a server at", "top-p 1 (was 0.9)", "seed 6 (was 5)")
    )
    assert "at most 4 tokens (was 24 tokens)" in said and "temperature" not in said


def test_what_is_unknown_or_has_no_effect_is_left_out():
    before = traced(fake.recorded("model-chat"), unset=("seed",), temperature=0.7, top_k=40, max_new_tokens=24)
    settings = replace(before.header.settings, top_k=0, top_p=0.5, seed=9)
    assert differences_in_words(before, replace(before.header, settings=settings)).endswith(": top-k off (was 40).")
    greedy = replace(settings, temperature=0.0, server="")
    local = replace(before.header, settings=greedy, target=ModelInfo(before.header.target.name, "llama.cpp Q8_0"))
    assert differences_in_words(before, local).endswith(
        ": on llama.cpp Q8_0 kernels (was a server at http://localhost:8080); temperature 0 (was 0.7)."
    )
