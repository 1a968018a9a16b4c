"""What comes before a reply's first token doesn't decide how the reply is read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.servers.messages import ReplyEnded
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.trace import Trace
from tests.app.servers import fake
from tests.app.servers.fake import DONE, event, recorded
from tests.app.servers.relaying import send
from tests.app.servers.wire import call, chat, loading_notes, note, recorded_from, run_events

REPLIES = {
    "llama-server": recorded("model-chat"),
    "vllm": fake.vllm_reply({"return_token_ids": True, "logprobs": True, "stream_options": {"include_usage": True}}),
    "other": fake.chunked_reply({"stream_options": {"include_usage": True}}),
    "thinks in the notes' shape": [note("So"), note(" it is"), event(chat("stop", content="Yes")), DONE],
}


def told(trace):
    return trace.header.lacks, trace.prefill, trace.totals[-1], trace.end


@given(st.sampled_from(list(REPLIES)), st.integers(1, 40), st.integers(1, 2))
def test_a_reply_has_the_same_text_rounds_and_times_after_notes(name, size, proxies):
    assert told(recorded_from(loading_notes(size) * proxies + REPLIES[name])) == told(recorded_from(REPLIES[name]))


def test_notes_that_never_close_end_with_the_first_chunk_of_the_model():
    reply = REPLIES["llama-server"]
    assert told(recorded_from(loading_notes()[:-4] + reply)) == told(recorded_from(reply))


@given(st.lists(st.sampled_from(["━", "━━━━━", "\n", " ", "llama", "-", "a"]), max_size=6))
def test_a_model_keeps_reasoning_that_begins_as_the_notes_do(texts):
    assert recorded_from([*map(note, texts), event(chat("length"))]).end.text == "".join(texts)


def test_a_model_may_quote_the_notes():
    texts = ["━━━━━\n", "llama-swap loading model: m\n"]
    assert recorded_from([event(chat(reasoning_content=text) | {"id": "1"}) for text in texts]).text == "".join(texts)


def test_a_run_and_the_relay_keep_the_guesses_and_the_client_gets_the_notes(server, start):
    reply = fake.disguised_llama(recorded("model-chat"))
    relay = start(lambda body: loading_notes() + reply(body), "llama-swap")
    relayed = send(relay.url).read()
    assert relayed == send(server.url).read() and relayed.startswith(b"".join(loading_notes()))
    for trace in (load_trace(relay.next(ReplyEnded).path), Trace.of(run_events(server.url))):
        assert (trace.totals[-1].drafted, trace.totals[-1].accepted) == (10, 10)
        assert (trace.text, trace.end.reply) == (recorded_from(recorded("model-chat")).text, None)


def timed(chunk, tokens, drafted=0, accepted=0):
    timings = {"predicted_n": tokens, "predicted_ms": drafted, "draft_n": drafted, "draft_n_accepted": accepted}
    return chunk | {"timings": timings}


@pytest.mark.parametrize("before", [[], [chat(reasoning_content="Hm"), chat(content="\n")]])
def test_a_reply_that_opens_with_a_call_s_name_keeps_its_guesses(before):
    """llama-server sends the name apart from the arguments, and its totals only with those."""
    rest = [
        timed(call(0, arguments="{"), 1),
        *(timed(call(0, arguments=text), count, 3, 1) for count, text in [(2, " "), (3, "}")]),
    ]
    trace = recorded_from(map(event, [*before, call(0, "look"), *rest, timed(chat("tool_calls"), 3, 3, 1)]))
    assert (trace.totals[-1].drafted, trace.totals[-1].accepted) == (3, 1)
    assert trace.text_of(trace.tokens) == trace.text and trace.text.endswith("look{ }")


@pytest.mark.parametrize("ending", [[], [timed(chat("stop"), 2)]])
def test_chunks_that_were_held_for_totals_are_not_lost_without_them(ending):
    trace = recorded_from(map(event, [chat(reasoning_content="a"), chat(reasoning_content="b"), *ending]))
    assert (trace.text_of(trace.tokens), "guesses" in trace.lacks, "times" in trace.lacks) == ("ab", True, False)
