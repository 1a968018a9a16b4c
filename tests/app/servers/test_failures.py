"""A server's error is told in its own words, whatever its shape."""

import http.client
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.servers import sse
from draftscope.app.servers.address import parse_address
from draftscope.app.servers.chunks import parse_chunk
from draftscope.app.servers.faults import ServerError, status_fault
from draftscope.app.servers.messages import Remark, ReplyEnded
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.trace import Trace
from tests.app.servers import fake
from tests.app.servers.fake import DONE, HANG_UP, event
from tests.app.servers.relaying import ASKED, send
from tests.app.servers.wire import chat, loading_notes, named, run_events

WORDS = "Context size has been exceeded."
TOLD = f"The server reported an error: {WORDS}"
ERROR = {"code": 500, "message": WORDS, "type": "server_error"}
SHAPES = {
    "chat": event({"error": ERROR}),
    "llama-server's messages": b"event: error\n" + event(ERROR),
    "Anthropic's messages": named("error", error={"type": "overloaded_error", "message": WORDS}),
    "responses": named("error", code="server_error", message=WORDS, param=None),
    "failed response": named("response.failed", response={"status": "failed", "error": ERROR}),
    "unnamed": event(ERROR),
    "older vLLM": event({"object": "error", "message": WORDS, "type": "BadRequestError", "code": None}),
    "detail": event({"detail": [{"msg": WORDS}]}),
    "in the choice": event({"choices": [{"delta": {}, "finish_reason": "error", "error": ERROR}]}),
    "beside odd fields": event({"error": WORDS, "model": 7}),
    "field": b"error: " + json.dumps(ERROR).encode() + b"\n\n",
    "words in an event": f"event: error\ndata: {WORDS}\n\n".encode(),
    "unended event": f"event: error\ndata: {WORDS}".encode(),
    "a proxy's JSON": json.dumps({"error": ERROR}).encode(),
    "a proxy's words": f"{WORDS}\n".encode(),
}
TEXT = named("content_block_delta", index=0, delta={"type": "text_delta", "text": "a"})


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("before", [[], loading_notes(), [TEXT]], ids=["at once", "after notes", "midway"])
def test_an_error_in_a_stream_is_the_server_s_own(server, start, shape, before):
    events = [*before, SHAPES[shape]]
    relay = start(events, "someone")
    server.routes["/v1/messages"] = events
    assert send(relay.url, path="/v1/messages").read() == b"".join(events)
    assert relay.next(Remark).text == TOLD
    if before == [TEXT]:
        end = load_trace(relay.next(ReplyEnded).path).end
        assert (end.stop, end.text, end.message) == ("error", "a", TOLD)
    with pytest.raises(ServerError) as caught:
        list(run_events(server.url))
    assert str(caught.value) == TOLD


@pytest.mark.parametrize(
    ("ending", "words"),
    [(event(chat("abort")), "it aborted"), (event(chat("error")), "no reason"), (b"event: error\n\n", "no reason")],
)
def test_an_error_without_words_is_no_finished_reply(ending, words):
    with pytest.raises(ServerError, match=words):
        parse_chunk(sse.payload(ending), 0)


@pytest.mark.parametrize("body", [{"error": ERROR}, {"status": "failed", "error": ERROR, "output": []}, ERROR])
def test_an_error_in_a_whole_reply_s_place_is_told_too(start, body):
    relay = start(body)
    assert json.load(send(relay.url, ASKED)) == body
    assert relay.next(Remark).text == TOLD


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (500, b"proxy error: no connection\n", "status 500: proxy error: no connection."),
        (502, b"<html>Bad gateway</html>", "status 502."),
        (500, b"\x1f\x8b\xff", "status 500."),
        (500, b"{}", "status 500."),
        (422, b'{"detail": [{"msg": "No model"}, {"msg": "No input"}]}', "request: No model; No input."),
        (400, b'[{"error": {"message": "Too long"}}]', "request: Too long."),
        (403, b'{"error": {"message": "Origin not allowed"}}', "forbids the request: Origin not allowed."),
    ],
)
def test_a_status_comes_with_the_server_s_words(status, body, words):
    assert words in str(status_fault(parse_address("localhost"), status, body))


def test_the_relay_adds_no_crash_to_the_server_s_own_error(server, start):
    relay = start([TEXT, SHAPES["chat"], HANG_UP])
    with pytest.raises(http.client.IncompleteRead) as caught:
        send(relay.url).read()
    assert caught.value.partial == TEXT + SHAPES["chat"]


def test_a_crash_is_told_to_a_client_of_messages_in_an_event_that_it_reads(server, start):
    relay = start([])
    server.routes["/v1/messages"] = [TEXT, b'data: {"ty', HANG_UP]
    with pytest.raises(http.client.IncompleteRead) as caught:
        send(relay.url, path="/v1/messages").read()
    name, data = caught.value.partial.removeprefix(TEXT).strip().splitlines()
    assert name == b"event: error" and "hung up" in json.loads(data[5:])["error"]["message"]


def test_a_run_asks_for_less_when_a_refusal_follows_the_notes(server):
    refusal = json.dumps({"error": {"code": 400, "message": "unknown field"}}).encode()
    server.serves(
        lambda body: loading_notes() + ([refusal] if "return_token_ids" in body else fake.chunked_reply(body))
    )
    assert Trace.of(run_events(server.url)).end.totals.tokens == 41


def test_a_model_may_write_of_errors(server):
    server.serves([event(chat(content="event: error\n\n") | {"error": None}), event(chat("stop")), DONE])
    assert Trace.of(run_events(server.url)).end.stop == "eos"


scraps = st.sampled_from(
    [b"data:", b"event: error", b"error:", b":", b"\n", b"\r", b"{", b"}", b'"\\ud800"', b"\xff", b" "]
)


@given(st.lists(scraps, max_size=8).map(b"".join), st.sampled_from([sse.CONTENT_TYPE, "application/json"]))
def test_any_ending_gives_a_chunk_or_an_error_that_can_be_stored(rest, content_type):
    assert str(status_fault(parse_address("localhost"), 500, rest)).encode()
    with suppress(ServerError):
        parse_chunk(sse.last_json_in(rest, content_type), 0)
