"""A server that only keeps its connection alive has stalled."""

import http.client
import itertools
import json
import time

import pytest

from draftscope.app.servers import sse, stalls
from draftscope.app.servers.chunks import parse_chunk
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.messages import Remark, ReplyEnded
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.trace import Trace
from tests.app.servers import fake
from tests.app.servers.fake import STALL, event, recorded
from tests.app.servers.relaying import ASKED, send
from tests.app.servers.wire import chat, loading_notes, named, note, run_events

PINGS = {
    "comment": b":\n\n",
    "comment in one line": b": keep-alive\n",
    "blank line": b"\r\n",
    "space": b" ",
    "event": named("ping"),
    "event with a date": b"event: ping\r\ndata: 2026-01-01 12:00:00\r\n\r\n",
    "word": b"data: ping\n\n",
    "no data": b"data:\n\n",
    "empty object": event({}),
    "no choices": event({"choices": []}),
    "empty delta": event(chat(role="assistant", content="")),
    "empty block": named("content_block_delta", delta={"type": "text_delta", "text": ""}),
    "in progress": named("response.in_progress", response={"status": "in_progress"}),
}


class Pinging(list):
    """Its events, and then its pings in turn until the client hangs up."""

    def __init__(self, events, pings):
        super().__init__(events)
        self._pings = pings

    def __iter__(self):
        yield from super().__iter__()
        for ping in itertools.islice(itertools.cycle(self._pings), 4000):
            time.sleep(0.005)
            yield ping


ALL_PINGS = list(PINGS.values())


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("DRAFTSCOPE_STALL_SECONDS", "0.2")


@pytest.fixture
def waited_after(monkeypatch):
    """How long the timer has waited after events that come a second apart, on a clock of the test's own."""

    def waited_after(events):
        now = 0
        monkeypatch.setattr(stalls, "monotonic", lambda: now)
        timer = stalls.StallTimer(60)
        for now, each in enumerate(events, 1):
            if data := sse.json_in(each):
                timer.notice(parse_chunk(data, now))
        return timer.waited, timer.has_tokens

    return waited_after


@pytest.mark.parametrize("name", PINGS)
def test_a_keep_alive_takes_a_reply_no_further(waited_after, name):
    assert waited_after([event(chat(content="a")), PINGS[name], PINGS[name]]) == (2, True)


@pytest.mark.parametrize(
    "counting",
    [
        lambda count: {"usage": {"completion_tokens": count}},
        lambda count: {"timings": {"predicted_n": count}},
        lambda count: {"prompt_progress": {"processed": count}},
    ],
)
def test_an_empty_chunk_counts_only_if_its_count_has_grown(waited_after, counting):
    assert waited_after([event(chat() | counting(count)) for count in (1, 2, 2)]) == (1, False)


@pytest.mark.parametrize(
    "more",
    [
        event(chat(audio={"data": "AA"})),
        event({"choices": [{"index": 1, "delta": {"content": "b"}}]}),
        named("content_block_start", content_block={"type": "tool_use", "name": "look"}),
    ],
)
def test_what_a_trace_leaves_out_still_counts(waited_after, more):
    assert waited_after([more]) == (0, False)


def test_loading_notes_are_no_first_token_and_count_for_ten_stalls(waited_after):
    assert waited_after(loading_notes()) == (0, False)
    assert waited_after([*loading_notes(40)[:2], *[note(".")] * 698]) == (101, False)


@pytest.mark.parametrize(("before", "seconds"), [([], 1), (recorded("model-chat")[:9], 0.2)])
def test_a_run_gives_up_on_keep_alives(server, impatient, before, seconds):
    server.serves(Pinging(before, ALL_PINGS))
    with pytest.raises(ServerError, match=f"stalled.* for {seconds} seconds"):
        list(run_events(server.url))


def test_a_run_that_has_its_whole_reply_is_no_stall(server, impatient):
    server.serves(Pinging([event(chat(content="a")), event(chat("length"))], ALL_PINGS))
    assert Trace.of(run_events(server.url)).end.stop == "length"


def test_the_relay_passes_keep_alives_on_and_warns_once_and_gives_up(start, impatient):
    relay = start(Pinging(recorded("model-chat")[:9], ALL_PINGS))
    with pytest.raises(http.client.IncompleteRead) as caught:
        send(relay.url).read()
    assert b"".join(ALL_PINGS) in caught.value.partial and b"stalled" in caught.value.partial
    assert "for 0.2 seconds" in relay.next(Remark).text
    assert "for 2 seconds" in relay.next(Remark).text
    trace = load_trace(relay.next(ReplyEnded).path)
    assert (trace.end.stop, len(trace.tokens)) == ("error", 8)


def test_whitespace_in_place_of_a_whole_reply_is_a_stall(start, impatient):
    answer = send(start(Pinging([], [b" ", b"\n"])).url, ASKED)
    assert answer.status == 502 and "stalled" in json.load(answer)["error"]["message"]


def test_a_ping_that_no_blank_line_ends_reaches_the_client_at_once(start):
    answer = send(start([b": keep-alive\n", STALL]).url)
    assert answer.readline() == b": keep-alive\n"


def test_keep_alives_change_nothing_in_a_reply(server, start):
    reply = fake.disguised_llama(recorded("model-chat"))
    relay = start(lambda body: [part for each in reply(body) for part in (*ALL_PINGS[:8], each)], "proxy")
    last = [line for line in send(relay.url).read().splitlines() if b"choices" in line][-1]
    assert b"timings" in last and b"usage" not in last
    for trace in (load_trace(relay.next(ReplyEnded).path), Trace.of(run_events(server.url))):
        assert (trace.end.stop, trace.totals[-1].accepted) == ("eos", 10)


def test_a_run_reads_a_whole_reply_amid_whitespace(server):
    server.serves([b"\n\n \n", json.dumps(fake.llama_whole(), indent=1).encode(), b"\n\n"])
    assert Trace.of(run_events(server.url)).end.totals.accepted == 36
