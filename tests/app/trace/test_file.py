import json
import os
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from draftscope.app.analysis.diagnosis import diagnose
from draftscope.app.analysis.facts import facts_at
from draftscope.app.analysis.race import comparison, lane_of, plain_lane
from draftscope.app.analysis.summary import summarize
from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.exports.page import replay_page
from draftscope.app.exports.table import token_table
from draftscope.app.trace import events
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.file import encode, load_trace, parse, saving
from draftscope.app.trace.trace import Trace
from tests.fuzz import mangled
from tests.traces import OLDER_TRACE, add_round, opening, random_trace, state, traces


@given(traces)
def test_a_saved_trace_reads_back_the_same(trace):
    assert parse(encode(trace).decode(), "x").events == trace.events


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n\n")]
)
def test_a_trace_opens_as_editors_save_it(recording, tmp_path, encoding, newline):
    (tmp_path / "t").write_bytes(encode(recording()).decode().replace("\n", newline).encode(encoding))
    assert load_trace(tmp_path / "t").events == recording().events


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_trace_cut_at_any_byte_opens_up_to_its_last_whole_round(tmp_path, encoding):
    trace = opening("naïve 猫")
    trace.append(events.Pieces({0: "é猫"}))
    for accepted in (1, 0):
        add_round(trace, [0], accepted, own=1)
    data = encode(trace).decode().encode(encoding)
    for size in range(len(encode(Trace(trace.header)).decode().encode(encoding)), len(data)):
        (tmp_path / "t").write_bytes(data[:size])
        opened = load_trace(tmp_path / "t")
        assert opened.cut_short
        assert opened.header == trace.header
        assert opened.rounds == trace.rounds[: opened.whole_rounds]
        assert opened.whole_rounds >= data[:size].decode(encoding, "ignore").count("committed") - 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (f'"version":{events.FORMAT_VERSION}', '"version":99', "format 99.*Upgrade"),
        ("draftscope-trace", "other", "isn't a Draftscope trace"),
        ('{"event":"verified"', '{"event":verified', "corrupt at line 5"),
        ('"seconds":0.1,', '"seconds":-1,', "corrupt at line 5"),
        ('"parent":0', '"parent":3', "inconsistent at line 4"),
        ('"guess":1', '"guess":2', "inconsistent at line 6"),
        ('"token":2', '"token":99', "inconsistent at line 4: a token has no text"),
    ],
)
def test_a_bad_trace_is_refused_by_name(three_rounds, old, new, message):
    with pytest.raises(BadInputError, match=message):
        parse(encode(three_rounds).decode().replace(old, new, 1), "x")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "t").open("wb") as file:
        file.truncate(600_000_000)
    with pytest.raises(BadInputError, match="limit of 500 MB"):
        load_trace(tmp_path / "t")


@settings(max_examples=400)
@given(st.randoms(use_true_random=False))
def test_a_mangled_trace_is_refused_or_wholly_usable(rng):
    lines = [json.loads(line) for line in encode(random_trace(rng.randrange(20), 3)).splitlines()]
    try:
        trace = parse("\n".join(map(json.dumps, mangled(lines, rng))), "x")
    except BadInputError:
        return
    for step in range(trace.steps):
        frame = Frame(trace, step)
        assert state(frame) and facts_at(frame)
        diagnose(frame)
    json.dumps(summarize(trace), allow_nan=False)
    assert replay_page(trace) and token_table(trace) and comparison(lane_of(trace), plain_lane(trace) or lane_of(trace))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_nul_padding_after_a_cut_changes_nothing(tmp_path, encoding):
    trace = opening("naïve 猫")
    add_round(trace, [0], 1, own=1)
    trace.append(events.Pieces({0: "é猫"}))
    add_round(trace, [0], 0, own=1)
    data = encode(trace).decode().encode(encoding)
    inside_a_character = data.rindex("猫".encode(encoding)[-2:]) + 1
    for size in [inside_a_character, *range(len(data) - 9, len(data) + 1), *range(len(data) - 600, len(data), 37)]:
        (tmp_path / "t").write_bytes(data[:size])
        cut = load_trace(tmp_path / "t")
        for padding in (bytes(1), bytes(4096), bytes(4096) + data[-50:]):
            (tmp_path / "t").write_bytes(data[:size] + padding)
            padded = load_trace(tmp_path / "t")
            assert padded.cut_short
            assert cut.whole_rounds <= padded.whole_rounds <= cut.whole_rounds + 1
            assert padded.rounds[: padded.whole_rounds] == trace.rounds[: padded.whole_rounds]


@pytest.mark.parametrize(
    ("stop", "failure"), [("error", RuntimeError), ("cancelled", Cancelled), ("length", Cancelled), ("error", None)]
)
def test_a_run_that_fails_or_is_interrupted_is_kept_beside_the_older_file(tmp_path, caplog, stop, failure):
    (tmp_path / "t.jsonl").write_text(OLDER_TRACE)
    with suppress(RuntimeError, Cancelled), saving(tmp_path / "t.jsonl") as write:
        for event in [*opening().events, events.End(stop, "")]:
            write(event)
        if failure:
            raise failure
    assert (tmp_path / "t.jsonl").read_text("utf-8") == OLDER_TRACE
    (partial,) = tmp_path.glob("t.*.partial.jsonl")
    assert load_trace(partial).end.stop == stop
    assert str(partial) in caplog.text


def test_a_finished_run_replaces_the_older_file_unless_that_is_read_only(tmp_path, three_rounds):
    path = tmp_path / "t.jsonl"
    path.write_text(OLDER_TRACE)
    with saving(path) as write:
        for event in three_rounds.events:
            write(event)
    path.chmod(0o444)
    with pytest.raises(BadInputError, match="read-only"), saving(path):
        pass
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [encode(three_rounds)]


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace an open file")
def test_a_run_that_cannot_replace_an_open_file_is_kept_beside_it(three_rounds, tmp_path):
    (tmp_path / "t.jsonl").write_text(OLDER_TRACE)
    refused = pytest.raises(DraftscopeError, match=r"another program has it open\. The run is in")
    with (tmp_path / "t.jsonl").open(), refused, saving(tmp_path / "t.jsonl") as write:
        for event in three_rounds.events:
            write(event)
    assert load_trace(next(tmp_path.glob("*.partial.jsonl"))).tokens == three_rounds.tokens
