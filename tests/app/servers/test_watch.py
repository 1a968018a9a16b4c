import http.client
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import psutil
import pytest

from draftscope.app.analysis.summary import summarize
from draftscope.app.cli.commands.watch import _fields
from draftscope.app.cli.dispatch import execute
from draftscope.app.errors import BadInputError
from draftscope.app.library import store
from draftscope.app.library.entries import describe_run
from draftscope.app.library.recordings import recording_path
from draftscope.app.library.retention import Retention
from draftscope.app.progress import Monitor
from draftscope.app.servers.messages import Remark, ReplyEnded, ReplyEvent, WatchTotals
from draftscope.app.servers.watch import watch
from draftscope.app.trace.file import load_trace
from draftscope.app.tuning.prompts import prompts_at
from tests.app.servers import fake
from tests.app.servers.fake import DONE, HANG_UP, STALL, as_llama, delta, event, parsed, recorded, vllm_reply
from tests.app.servers.relaying import ASKED, CHAT, STREAMED, send

CALL = {"index": 0, "id": "c", "type": "function", "function": {"name": "look", "arguments": '{"at":1}'}}


@pytest.mark.parametrize(
    ("chat", "owner"), [(as_llama(recorded("model-chat")), "llamacpp"), (vllm_reply, "vllm")], ids=["llama", "vllm"]
)
def test_the_client_gets_the_very_bytes_that_it_would_get_directly(server, start, chat, owner):
    relay = start(chat, owner)
    asks_itself = {"timings_per_token": True, "logprobs": True, "stream_options": {"include_usage": True}}
    for body in (STREAMED, STREAMED | asks_itself):
        assert send(relay.url, body).read() == send(server.url, body).read()
        trace = load_trace(relay.next(ReplyEnded).path)
        assert trace.totals[-1].accepted > 0
        assert (trace.header.settings.system, trace.header.settings.prompt) == ("Be brief.", "Hi")


FIGURES = ("tokens", "drafted", "accepted", "acceptance_rate", "tokens_per_round", "tokens_per_s")
REPLIES = {
    "not streamed": (fake.llama_whole(), "llamacpp", ASKED, (48, 40, 36)),
    "guesses past the end": (recorded("model-stop"), "llamacpp", STREAMED, (17, 12, 11)),
    "ends on a guess": (recorded("model-chat"), "llamacpp", STREAMED, (15, 10, 10)),
    "vllm": (vllm_reply, "vllm", STREAMED, (7, 6, 3)),
    "sglang": (fake.sglang_reply, "sglang", STREAMED, (41, None, None)),
    "usage at the end": (fake.chunked_reply, "someone", STREAMED, (41, None, None)),
    "no usage": (fake.chunked_reply({}), "someone", STREAMED, (None, None, None)),
    "usage, not streamed": (fake.whole_reply(usage={"completion_tokens": 12}), "someone", ASKED, (12, None, None)),
}


@pytest.mark.parametrize("name", REPLIES)
def test_the_relay_reports_what_the_stored_trace_gives(start, name):
    chat, owner, body, counts = REPLIES[name]
    relay = start(chat, owner)
    send(relay.url, body).read()
    ended = relay.next(ReplyEnded)
    printed, stored = _fields(ended.tally), summarize(load_trace(ended.path))
    assert printed == {figure: stored.get(figure) for figure in FIGURES} | {"rounds_inferred": False}
    assert (printed["tokens"], printed["drafted"], printed["accepted"]) == counts
    results = describe_run(load_trace(ended.path)).results
    assert results.endswith(f"{counts[0]} tokens" if counts[0] else "tokens not counted")
    assert (f"{counts[2] / counts[1]:.0%} accepted" in results) if counts[1] else "accepted" not in results


def test_what_a_request_leaves_out_is_recorded_as_llama_server_s_default(server, start):
    params = {"temperature": 0.800000012, "top_k": 40, "top_p": 0.949999988, "min_p": 0.050000001, "seed": 2**32 - 1}
    server.routes["/props"] = {"default_generation_settings": {"params": params | {"n_predict": -1}}}
    relay = start(recorded("model-chat"))
    send(relay.url, STREAMED | {"top_k": 5}).read()
    header = load_trace(relay.next(ReplyEnded).path).header
    settings = header.settings
    assert (settings.temperature, settings.top_k, settings.top_p, settings.min_p) == (0.8, 5, 0.95, 0.05)
    assert ("temperature" in header.lacks, "seed" in header.lacks) == (False, True)


def test_a_request_that_comes_while_the_defaults_are_asked_for_gets_them_too(server, start):
    asked, answered = threading.Event(), threading.Event()

    def props(body):
        if not asked.is_set():
            asked.set()
            answered.wait(20)
        return {"default_generation_settings": {"params": {"temperature": 0.8}}}

    server.routes["/props"] = props
    relay = start(recorded("model-chat"))
    assert asked.wait(20)
    send(relay.url).read()
    answered.set()
    assert load_trace(relay.next(ReplyEnded).path).header.settings.temperature == 0.8


def test_a_reply_keeps_its_engine_and_defaults_when_another_request_fails_meanwhile(server, start):
    def after_a_fault(body):
        with pytest.raises(http.client.IncompleteRead):
            send(relay.url, path="/broken").read()
        return recorded("model-chat")

    server.routes["/props"] = {"default_generation_settings": {"params": {"temperature": 0.8}}}
    server.routes["/broken"] = [HANG_UP]
    relay = start(after_a_fault)
    send(relay.url).read()
    header = load_trace(relay.next(ReplyEnded).path).header
    assert (header.target.kernel, header.settings.temperature) == ("llama-server", 0.8)


def test_a_server_that_breaks_off_its_defaults_is_still_known(server, start):
    server.routes["/props"] = [HANG_UP]
    relay = start(recorded("model-chat"))
    send(relay.url).read()
    header = load_trace(relay.next(ReplyEnded).path).header
    assert (header.target.kernel, "temperature" in header.lacks) == ("llama-server", True)


def test_a_reply_is_private_and_the_library_knows_it_as_watched(start):
    relay = start(recorded("model-chat"), "llamacpp")
    send(relay.url, STREAMED).read()
    path = relay.next(ReplyEnded).path
    assert store.is_watched(path.stem)
    assert os.name != "posix" or path.stat().st_mode & 0o077 == 0


def test_the_command_follows_the_standing_choice_and_says_how_large_the_library_is(monkeypatch, capsys):
    monkeypatch.setattr("draftscope.app.servers.watch.watch", lambda *arguments: ())
    old = recording_path("sky").read_bytes().replace(b'"created":"2026', b'"created":"2020', 1)
    for name in ("2020-01-01-120000-0001-abcdef012345", "own"):
        (store.writable_folder() / f"{name}.jsonl").write_bytes(old)
    Retention().choose(30)
    assert execute(["watch", "--server", "http://127.0.0.1:1"], None, None) == 0
    assert store.file_names() == ["own.jsonl"]
    assert (
        f"holds 1 entry in {len(old) / 1e3:.0f} kB. Watched replies are deleted after 30 days."
        in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("chat", "owner"),
    [
        (fake.sglang_reply, "sglang"),
        (fake.chunked_reply, "someone"),
        (fake.disguised_llama(recorded("model-chat")), "proxy"),
    ],
    ids=["sglang", "other", "llama behind a proxy"],
)
def test_usage_is_asked_for_and_reaches_only_a_client_that_asked(server, start, chat, owner):
    relay = start(chat, owner)
    for own in ({}, {"include_usage": False, "other": 1}, {"include_usage": True}, {"continuous_usage_stats": True}):
        body = STREAMED | {"stream_options": own}
        relayed = send(relay.url, body).read()
        asked = server.requests[-1][2]["stream_options"]
        assert asked.items() >= (own | {"include_usage": True}).items()
        assert relayed == send(server.url, body).read()


def test_a_server_that_refuses_timings_is_still_asked_for_its_usage(start):
    relay = start(lambda body: (400, {}) if "timings_per_token" in body else fake.chunked_reply(body), "someone")
    send(relay.url).read()
    assert relay.next(ReplyEnded).tally.tokens == 41


def test_usage_that_a_server_always_sends_with_the_end_stays(start):
    reply = [event(delta("a")), event(delta("b", "stop") | {"usage": {"completion_tokens": 2}}), DONE]
    assert send(start(reply, "someone").url).read() == b"".join(reply)


def test_a_temperature_and_a_seed_that_the_request_left_out_are_not_told(start):
    relay = start(fake.chunked_reply, "someone")
    for given, lacking in (({}, {"temperature", "seed"}), ({"temperature": 1, "seed": 3}, set())):
        send(relay.url, STREAMED | given).read()
        trace = load_trace(relay.next(ReplyEnded).path)
        assert trace.lacks & {"temperature", "seed"} == lacking
        assert summarize(trace)["seed"] == given.get("seed")


def test_eight_openai_clients_at_once_with_totals_across_their_replies(server, start):
    events = recorded("ngram-chat")
    told = parsed(events)[-1]["timings"]
    message = {"role": "assistant", "content": None, "tool_calls": [CALL]}
    whole = {"choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}], "timings": told}
    relay = start(lambda body: as_llama(events)(body) if body.get("stream") else whole)

    def replies(url):
        def ask(stream):
            reply = client.chat.completions.create(**ASKED, stream=stream)
            return [each.to_dict() for each in (reply if stream else [reply])]

        with openai.OpenAI(base_url=url, api_key="key") as client, ThreadPoolExecutor(8) as pool:
            return list(pool.map(ask, [True, False] * 4))

    assert replies(relay.url) == replies(f"{server.url}/v1")
    totals = [relay.next(WatchTotals) for _ in range(8)][-1]
    assert {kind: tally.replies for kind, tally in totals.by_kind.items()} == {"prose": 4, "tool call": 4}
    assert (totals.overall.drafted, totals.overall.accepted) == (8 * told["draft_n"], 8 * told["draft_n_accepted"])
    assert 'look{"at":1}' in {load_trace(path).text for path in relay.folder.iterdir()}
    [prompt] = prompts_at(relay.folder)
    assert (prompt.text, prompt.history[0].content) == ("Hi", "Be brief.")


@pytest.mark.parametrize(
    ("path", "chunks"),
    [
        (CHAT, [{"choices": [{"delta": {"tool_calls": [{"function": {"name": "ab"}}]}}]}, delta(finish="tool_calls")]),
        ("/v1/messages", [{"delta": {"type": "text_delta", "text": "ab"}}, {"delta": {"stop_reason": "end_turn"}}]),
        ("/v1/responses", [{"type": "response.output_text.delta", "delta": "ab"}, {"type": "response.completed"}]),
    ],
)
def test_agents_apis_pass_and_are_recorded(server, start, path, chunks):
    relay = start([])
    server.routes[path] = events = [b"event: e\n" + event(chunk) for chunk in chunks]
    assert send(relay.url, path=path).read() == b"".join(events)
    trace = load_trace(relay.next(ReplyEnded).path)
    assert (trace.text, trace.end.stop) == ("ab", "eos")


def test_errors_pass_as_they_are_and_the_key_is_kept_nowhere(server, start):
    refusal = {"error": {"message": "sk-secret is over its quota"}}
    relay, key = start((429, refusal, ("Retry-After", "3"))), {"Authorization": "Bearer sk-secret"}
    response = send(relay.url, headers=key)
    assert (response.status, response.headers["Retry-After"], json.load(response)) == (429, "3", refusal)
    assert server.requests[-1][1]["Authorization"] == "Bearer sk-secret"
    assert "*** is over its quota" in relay.next(Remark).text
    server.serves([event(delta("a")), event(refusal)])
    assert send(relay.url, headers=key).read().endswith(event(refusal))
    saved = relay.next(ReplyEnded).path.read_text("utf-8")
    assert "over its quota" in saved and "sk-secret" not in saved


def test_a_strict_server_gets_the_request_as_the_client_wrote_it(start):
    reply = [event(delta("a", "stop")), DONE]
    relay = start(lambda body: reply if body == STREAMED else (400, {"error": "unknown field"}), "someone")
    assert send(relay.url).read() == b"".join(reply)


def test_only_local_clients_get_through(server, start):
    relay = start([event(delta("a", "stop"))])
    port = int(relay.url.split(":")[2].partition("/")[0])
    listening = [each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN]
    if "WINEPREFIX" not in os.environ:  # Wine doesn't list a process's sockets
        assert {address.ip for address in listening if address.port == port} == {"127.0.0.1"}
    foreign = [{"Host": "site.test"}, {"Host": "localhost.site.test"}, {"Origin": "http://site.test"}]
    for headers in [*foreign, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}]:
        assert send(relay.url, headers=headers).status == 403
    assert not any(path == CHAT for path, _, _ in server.requests)
    assert send(relay.url, headers={"Host": f"localhost:{port}", "Origin": "http://localhost:3000"}).status == 200


def test_a_request_cannot_name_another_server(server, start):
    relay, other = start((307, b"", ("Location", "/moved"))), type(server)()
    try:
        host = {"Host": "localhost"}
        statuses = [
            send(relay.url, path=path, headers=host).status for path in (other.url + CHAT, other.url[5:] + CHAT)
        ]
        assert (statuses, other.requests) == ([307, 404], [])
        assert all(path != "/moved" for path, _, _ in server.requests)
    finally:
        other.close()


@pytest.mark.parametrize("who", ["client", "relay"])
def test_hanging_up_cancels_the_request_and_keeps_the_rounds(server, start, who):
    relay = start([*recorded("model-chat")[:9], STALL])
    response = send(relay.url)
    for _ in range(18):
        response.readline()
    relay.next(ReplyEvent)
    (response.connection.close if who == "client" else relay.stop)()
    assert server.abandoned.wait(10)
    trace = load_trace(relay.next(ReplyEnded).path)
    assert (trace.end.stop, len(trace.tokens)) == ("cancelled", 8)


@pytest.mark.parametrize(("ending", "words"), [(HANG_UP, "hung up"), (STALL, "stalled")])
def test_a_server_that_fails_midway_is_reported_to_both_sides(start, monkeypatch, ending, words):
    monkeypatch.setenv("DRAFTSCOPE_STALL_SECONDS", "0.1" if ending is STALL else "20")
    relay = start([*recorded("model-chat")[:9], ending])
    with openai.OpenAI(base_url=relay.url, api_key="key") as client, pytest.raises(openai.APIError, match=words):
        list(client.chat.completions.create(**STREAMED))
    trace = load_trace(relay.next(ReplyEnded).path)
    assert words in trace.end.message and len(trace.tokens) == 8


def test_a_server_that_is_down_is_reported_to_both_sides(server, start):
    relay = start([])
    server.close()
    response = send(relay.url)
    assert response.status == 502 and "Is it running?" in json.load(response)["error"]["message"]
    assert "server" in relay.next(Remark).text


def test_no_fault_in_recording_reaches_the_client(server, start):
    relay = start(junk := [event(delta("a")), b"data: {oops\n\n", b"\xff\xfe\n\n", event(delta("b", "stop")), b"tail"])
    assert send(relay.url).read() == b"".join(junk)
    assert load_trace(relay.next(ReplyEnded).path).text == "a"
    shutil.rmtree(relay.folder)
    server.serves(as_llama(recorded("model-chat")))
    assert send(relay.url).read() == send(server.url).read()
    assert "isn't being saved" in relay.next(Remark).text
    ended = relay.next(ReplyEnded)
    assert ended.path is None and ended.tally.accepted > 0


def test_a_bad_port_or_folder_is_refused(server, start, tmp_path):
    taken = int(start([]).url.split(":")[2].partition("/")[0])
    (tmp_path / "file").touch()
    cases = [
        (taken, tmp_path, "Can't listen"),
        (70_000, tmp_path, "port must be"),
        (0, tmp_path / "file", "Can't save"),
    ]
    for port, folder, words in [*cases, (int(server.url.split(":")[2]), tmp_path, "port of its own")]:
        with pytest.raises(BadInputError, match=words):
            next(watch(server.url, port, folder, Monitor()))
