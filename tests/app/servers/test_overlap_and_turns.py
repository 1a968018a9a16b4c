"""What the relay adds to a reply's trace: its label, the requests that overlapped it, and its chat."""

import json
import threading

import pytest

from draftscope.app.cli.dispatch import execute
from draftscope.app.library import index, store
from draftscope.app.servers import watch as watching
from draftscope.app.servers.messages import Listening, ReplyEnded, ReplyTotals, WatchTotals
from draftscope.app.servers.overlap import Overlap, Span
from draftscope.app.trace.file import load_trace
from tests.app.servers import fake
from tests.app.servers.fake import DONE, STALL, delta, event
from tests.app.servers.relaying import STREAMED, send


def users_of(*requests):
    """Each request is (sent, first token, end), with None for the first token of one that isn't streamed."""
    overlap = Overlap()
    users = {}
    steps = []
    for number, (sent, first, end) in enumerate(requests):
        span = Span(sent, first is not None)
        steps += [(sent, 0, number, span), (end if first is None else first, 1, number, span), (end, 2, number, span)]
    for time, step, number, span in sorted(steps):
        if step == 0:
            overlap.open(span)
        elif step == 1:
            overlap.begin(span, time)
        else:
            overlap.finish(span, time)
            users[number] = overlap.users(span)
            overlap.close(span, time)
    return [users[number] for number in sorted(users)]


@pytest.mark.parametrize(
    ("requests", "users"),
    [
        ([(0, 1, 5), (0, 6, 10), (0, None, 14)], [1, 1, 1]),
        ([(0, 1, 5), (0, 1, 9)], [2, 1.5]),
        ([(0, 1, 5), (0, 1, 5), (0, 6, 9), (0, 6, 9)], [2, 2, 2, 2]),
        ([(0, 1, 9), (5, 8, 9)], [1.5, 2]),
        ([(0, 1, 9), (3, None, 5)], [1.25, 2]),
        ([(0, 1, 2), (0, 1, 2), (3, 4, 8), (6, None, 20)], [2, 2, 1.5, 1]),
    ],
    ids=["one slot", "two slots", "a queue for two", "a long prefill", "a title meanwhile", "room is known"],
)
def test_only_requests_that_the_server_works_on_are_users(requests, users):
    assert users_of(*requests) == users


def test_a_reply_stores_the_one_that_was_being_written_meanwhile(server, start):
    relay = start([event(delta("a")), STALL], "someone")
    slow = send(relay.url)
    slow.readline()
    server.serves(fake.chunked_reply)
    send(relay.url).read()
    assert load_trace(relay.next(ReplyEnded).path).end.users == 2
    slow.connection.close()


@pytest.mark.parametrize("sign", ["label", "pause"])
def test_a_new_server_at_the_same_address_is_noticed(server, start, monkeypatch, sign):
    labels = ["off"]
    relay = start(fake.chunked_reply, "someone", label=lambda: labels[-1])
    send(relay.url).read()
    first = load_trace(relay.next(ReplyEnded).path).header
    server.serves(fake.sglang_reply, "sglang")
    if sign == "label":
        labels.append("on")
    else:
        monkeypatch.setattr("draftscope.app.servers.upstream._RESTART_SECONDS", -1)
    send(relay.url).read()
    second = load_trace(relay.next(ReplyEnded).path).header
    assert (first.label, first.target.kernel, second.label, second.target.kernel) == ("off", "", labels[-1], "SGLang")
    assert relay.next(WatchTotals).overall.replies == (1 if sign == "label" else 2)


def said(role, content, **more):
    return {"role": role, "content": content} | more


def call(arguments, call_id):
    return {"index": 0, "id": call_id, "type": "function", "function": {"name": "look", "arguments": arguments}}


def chat_of(server, relay, messages, **answer):
    server.serves([event({"choices": [{"delta": answer}]}), event(delta(finish="stop")), DONE])
    send(relay.url, STREAMED | {"messages": messages}).read()
    chat = load_trace(relay.next(ReplyEnded).path).header.chat
    return chat.id, chat.turn


def test_turns_are_matched_as_clients_send_them_back(server, start):
    relay = start([], "someone")
    first = [said("system", "It is 9:00."), said("user", "Hi")]
    chat, turn = chat_of(server, relay, first, content="Hey.")
    assert (chat_of(server, relay, first, content="<think>Hm.</think>\n\nHello there. \n"), turn) == ((chat, 1), 1)
    second = [said("system", "It is 9:01."), first[1], said("assistant", "Hello there."), said("user", "Look")]
    assert chat_of(server, relay, second, tool_calls=[call('{"b":1,"a":2}', "x")]) == (chat, 2)
    result = [said("assistant", None, tool_calls=[call('{"a": 2, "b": 1}', "y")]), said("tool", "A bird.")]
    answer = "I looked out of the window, and what I saw there was a small brown bird on a twig."
    assert chat_of(server, relay, second[3:] + result, reasoning_content="So.", content=answer) == (chat, 2)
    relay.stop()

    relay = start([], "someone")
    shortened = [said("assistant", f"<think>So.</think>{answer}"), said("user", "Which?")]
    assert chat_of(server, relay, shortened, content="A wren.") == (chat, 3)
    stranger = [said("user", "Yo"), said("assistant", "Hello there."), said("user", "Look")]
    other, turn = chat_of(server, relay, stranger, content="No.")
    assert (other != chat, turn) == (True, 2)
    assert chat_of(server, relay, first, content="Hey.")[0] not in (chat, other)


def test_a_chat_goes_on_from_a_reply_of_which_the_client_kept_a_part(server, start):
    relay = start([], "someone")
    chat, _ = chat_of(server, relay, [said("user", "Count")], content="1, 2, 3")
    stopped = [said("user", "Count"), said("assistant", "1, 2"), said("user", "Enough")]
    assert chat_of(server, relay, stopped, content="Yes.") == (chat, 2)


def test_inferred_rounds_have_no_number_of_guesses_and_leave_the_rate_alone():
    inferred = ReplyTotals(1, inferred_replies=1, only_accepted=20, round_replies=1, rounds=10, emitted=30)
    told = ReplyTotals(1, told_replies=1, drafted=20, accepted=10, round_replies=1, rounds=10, emitted=20)
    assert (inferred + ReplyTotals(1)).in_words.endswith(
        "20 guesses accepted, 3.00 tokens a round (inferred, in 1 of 2 replies)"
    )
    assert (inferred + told).in_words.endswith(
        "10 of 20 guesses accepted (50%) and 20 more in inferred rounds, 2.50 tokens a round (partly inferred)"
    )


@pytest.mark.parametrize("in_library", [True, False])
def test_the_command_ends_with_a_comparison_with_earlier_labels(server, monkeypatch, capsys, tmp_path, in_library):
    real = watching.watch

    def client(url):
        for prompt in "abc":
            send(url, {"messages": [said("user", prompt)]}).read()

    def three_replies(*arguments):
        for message in real(*arguments):
            yield message
            if isinstance(message, Listening):
                threading.Thread(target=client, args=(message.url,)).start()
            if isinstance(message, WatchTotals) and message.overall.replies == 3:
                arguments[3].cancelled.set()

    monkeypatch.setattr(watching, "watch", three_replies)
    place = [] if in_library else ["--out", str(tmp_path)]
    for label, timings in (("on", {}), ("off", {"predicted_ms": 3000, "draft_n": 0, "draft_n_accepted": 0})):
        reply = fake.llama_whole()
        server.serves(reply | {"timings": reply["timings"] | timings}, "llamacpp")
        command = ["watch", "--server", server.url, "--port", "0", "--label", label, "--json", *place]
        assert execute(command, None, None) == 0
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert (lines[0]["label"], lines[0]["users"]) == ("on", 1)
    assert lines[-1]["comparison"]["verdict"] == "With “on”, prose is 1.5 times as fast as with “off”."
    if in_library:
        assert len([name for name in store.file_names() if name.endswith(store.ENTRY)]) == 6
        assert all(entry.is_described for entry in index.listed())
