"""Each reader against a model of its server, whose true rounds are known."""

import json
from contextlib import suppress

import msgspec
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from draftscope.app.servers.chunks import Chunk, parse_chunk
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.kinds.llama_server.timings import Timings
from draftscope.app.servers.kinds.vllm.steps import Steps
from draftscope.app.servers.recognition import Identity
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.servers.sse import EventSplitter, payload
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.trace import Trace

passes = st.lists(st.integers(0, 5).flatmap(lambda k: st.tuples(st.just(k), st.integers(0, k))), max_size=10)


def traced(chunks):
    recorder, events = ReplyRecorder(Subject(Settings(prompt="Hi"), Identity())), []
    with suppress(ServerError):
        for chunk in chunks:
            events += recorder.feed(chunk)
    return parse(encode(Trace.of([*events, *recorder.finish()])).decode(), "trace")


def chunk_with(fields, **common):
    return Chunk(data=msgspec.json.encode(fields), **common)


def llama_chunks(truth, unsent=(), counts_whole_rounds=False):
    count, drafted, accepted, text, totals = 0, 0, 0, "", None
    for number, (guesses, hits) in enumerate([(0, 0), *truth]):
        drafted, accepted, end = drafted + guesses, accepted + hits, count + hits + 1
        for count in range(end - hits, end + 1):
            text += f"{count} "
            totals = Timings(end if counts_whole_rounds else count, 10.0 * number, 5.0, 0, drafted, accepted)
            if count not in unsent:
                yield chunk_with({"timings": totals}, text=text)
                text = ""
    yield chunk_with({"timings": totals}, text=text, stop="length")


def assert_faithful(trace, truth):
    """The sums are right, and a round that isn't marked as merged is a true one, in its true place."""
    totals = trace.totals[-1]
    assert (totals.rounds, totals.drafted) == (len(truth), sum(guesses for guesses, _ in truth))
    assert (totals.accepted, totals.emitted) == (sum(hits for _, hits in truth), sum(hits + 1 for _, hits in truth))
    starts = {sum(hits + 1 for _, hits in truth[:index]): each for index, each in enumerate(truth)}
    for round_, before in zip(trace.rounds, trace.totals, strict=False):
        assert round_.drafted.merged or starts.get(before.emitted) == (len(round_.guesses), len(round_.path))
    assert trace.text_of(trace.tokens) == trace.text


@settings(max_examples=200)
@given(passes, st.sets(st.integers(1, 25), max_size=18))
@example([(5, 0), (5, 2), (5, 1)], {2, 5})
def test_llama_rounds_are_true_or_marked_as_merged(truth, unsent):
    chunks = list(llama_chunks(truth, unsent))
    assume(len(chunks) > 1)  # a reply in one piece has only totals
    trace = traced(chunks)
    assert_faithful(trace, truth)
    assert round(trace.totals[-1].seconds, 6) == round(0.01 * len(truth), 6)


@given(passes, st.booleans())
def test_no_round_is_merged_when_every_token_is_sent(truth, older_build):
    trace = traced(llama_chunks(truth, (), older_build))
    assert_faithful(trace, truth)
    assert not any(round_.drafted.merged for round_ in trace.rounds)


def test_a_round_is_out_as_soon_as_its_last_token_is_in():
    recorder = ReplyRecorder(Subject(Settings(prompt="Hi"), Identity()))
    assert [bool(recorder.feed(chunk)) for chunk in llama_chunks([(3, 1), (0, 0)])] == [True, False, True, True, False]


def test_more_guesses_than_a_round_holds_still_add_up():
    truth = [(64, 0)] * 6
    assert_faithful(traced(llama_chunks(truth, range(2, 7))), truth)


@settings(max_examples=120)
@given(passes, st.sets(st.integers(0, 10), max_size=2))
def test_vllm_rounds_are_true_or_marked_as_merged(truth, joined):
    chunks, ids, count = [], [], 0
    for number, (_, hits) in enumerate([(0, 0), *truth]):
        ids, count = [*ids, *range(count, count + hits + 1)], count + hits + 1
        if number not in joined or number == len(truth):
            pieces = tuple(b"%d " % token for token in ids)
            chunks.append(Chunk(number + 1, b"".join(pieces).decode(), tuple(ids), pieces))
            ids = []
    drafted, accepted = ([each[side] for each in truth if each[0]] for side in (0, 1))
    trace = traced([*chunks, chunk_with({"metrics": {"speculative_decoding": Steps(None, None, drafted, accepted)}})])
    assert trace.tokens == list(range(count))
    if joined and not all(guesses for guesses, _ in truth):  # two plain passes in one chunk can pass for a hit
        assert (trace.totals[-1].drafted, trace.totals[-1].accepted) == (sum(drafted), sum(accepted))
    else:
        assert_faithful(trace, truth)


counts = st.integers(0, 9)
totals = st.fixed_dictionaries(dict.fromkeys(("predicted_n", "predicted_ms", "draft_n", "draft_n_accepted"), counts))
steps = st.fixed_dictionaries(dict.fromkeys(("per_step_drafted", "per_step_accepted"), st.lists(counts, max_size=3)))
fields = {
    "content": st.text(max_size=2) | st.lists(st.none() | counts, max_size=1),
    "tokens": st.lists(counts, max_size=3),
    "stop": st.booleans(),
    "timings": totals,
    "metrics": st.fixed_dictionaries({"speculative_decoding": steps}),
}


@settings(max_examples=120)
@given(st.lists(st.fixed_dictionaries({}, optional=fields), max_size=5))
def test_chunks_that_make_no_sense_give_a_message_or_a_sound_trace(chunks):
    assert traced(parse_chunk(json.dumps(each).encode(), 0) for each in chunks).end


@given(st.lists(st.integers(0, 60), max_size=5), st.sampled_from([b"\n", b"\r\n"]))
def test_events_are_the_same_wherever_the_bytes_are_cut(cuts, newline):
    data, splitter = (
        "data: é\n\n: ping\n\nevent: x\ndata: 1\ndata: 2\n\n".encode().replace(b"\n", newline),
        EventSplitter(),
    )
    parts = [data[start:end] for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True)]
    events = [event for part in parts for event in splitter.feed(part)]
    assert b"".join(events) == data
    assert list(map(payload, events)) == ["é".encode(), b"", b"1\n2"]
