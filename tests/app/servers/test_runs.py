import pytest

from draftscope.app.analysis.summary import summarize
from draftscope.app.engine.request import Request
from draftscope.app.errors import BadInputError, Cancelled, DraftscopeError
from draftscope.app.progress import Monitor
from draftscope.app.servers.address import parse_address, public_address
from draftscope.app.servers.runs import server_run
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import UNKNOWN_TOKEN, Committed
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.ids import OWN_IDS
from draftscope.app.trace.trace import Trace
from tests.app.servers import fake
from tests.app.servers.fake import DONE, HANG_UP, STALL, FakeServer, delta, event, parsed, recorded, vllm_reply

PLAIN = [event(delta("Hel")), b": ping\n\n", event(delta("lo")), event(delta(finish="stop")), DONE]


def stream(url, monitor=None, **settings):
    return server_run(Request(Settings(server=url, prompt="Hi", **settings)), monitor or Monitor())


def run(url, **settings):
    return parse(encode(Trace.of(stream(url, **settings))).decode(), "trace")


def until_failure(events, failure=DraftscopeError):
    kept = []
    with pytest.raises(failure) as caught:
        kept.extend(events)
    return Trace.of(kept) if kept else None, str(caught.value)


def rounds_of(trace):
    return [(len(round_.guesses), len(round_.path)) for round_ in trace.rounds]


@pytest.mark.parametrize("name", ["model-native", "ngram-native", "model-chat", "ngram-chat"])
def test_rounds_of_a_recorded_llama_server_add_up_to_its_totals(server, name):
    events = recorded(name)
    server.serves(events, "llamacpp")
    if "native" in name:
        tokens = {"tokens": [{"id": 5, "piece": "H"}, {"id": 6, "piece": [240]}]}
        server.routes |= {"/apply-template": {"prompt": "Hi"}, "/tokenize": tokens, "/completion": events}
    trace, chunks = run(server.url), parsed(events)
    told, totals = chunks[-1]["timings"], trace.totals[-1]
    assert (len(trace.tokens), totals.drafted) == (told["predicted_n"], told["draft_n"])
    assert (totals.accepted, totals.seconds) == (
        told["draft_n_accepted"],
        pytest.approx(told["predicted_ms"] / 1000, abs=1e-5),
    )
    assert trace.text_of(trace.tokens) == trace.text != ""
    assert all(each.guesses[index].token == UNKNOWN_TOKEN for each in trace.rounds for index in each.rejected)
    assert ("token ids" in trace.header.lacks) == ("prompt" in trace.header.lacks) == ("chat" in name)
    assert any(each.drafted.merged for each in trace.rounds) == (name == "model-native")
    summary = summarize(trace)
    assert all(None in each["drafted"] for each in summary["rounds"] if each["accepted"] < len(each["drafted"]))
    assert None in summary["token_ids"] and (summary["prompt_ids"] is None) == ("chat" in name)
    assert "ngram" in name or len(summary["by_depth"]) == 2  # its k, although merged rounds hold more guesses
    assert summary["hit_rate"] == totals.accepted / (totals.accepted + totals.rejected)
    if "native" in name:
        sent = {chunk["timings"]["predicted_n"] - 1: chunk["tokens"][0] for chunk in chunks[:-1]}
        assert trace.header.prompt_ids == [5, 6]
        assert all(token >= OWN_IDS or token == sent[place] for place, token in enumerate(trace.tokens))


def test_an_end_token_that_the_prompt_spells_out_is_no_part_of_the_text(server):
    chunks = [
        {"content": text, "tokens": [token], "timings": {"predicted_n": count, "predicted_ms": count}}
        for count, (token, text) in enumerate([(9, "Yes"), (2, "")], 1)
    ]
    server.serves([], "llamacpp")
    server.routes |= {"/tokenize": {"tokens": [{"id": 2, "piece": "<end>"}]}}
    server.routes |= {"/completion": [*map(event, chunks), event({"stop": True, "stop_type": "eos"})]}
    trace = run(server.url, raw=True)
    assert (trace.tokens, trace.text_of(trace.tokens), trace.end.stop) == ([9, 2], "Yes", "eos")


def test_vllm_gives_rounds_with_the_passes_that_had_no_guesses(server):
    server.serves(vllm_reply, "vllm")
    trace = run(server.url)
    assert rounds_of(trace) == [(3, 2), (0, 0), (3, 1)]
    assert [trace.pieces[token] for token in trace.tokens[:3]] == [b"A", b" b", b" c"]
    assert trace.tokens == list(b"Abcdefg")
    assert not any(each.drafted.merged for each in trace.rounds)


def test_vllm_with_totals_only_says_how_to_get_rounds(server):
    totals = {"metrics": {"speculative_decoding": {"num_draft_tokens": 6, "num_accepted_draft_tokens": 3}}}
    server.serves(lambda body: [*vllm_reply(body)[:-2], event(totals), DONE], "vllm")
    trace = run(server.url)
    assert "guesses" in trace.header.lacks
    assert "3 of 6 guesses" in trace.end.message and "detailed" in trace.end.message


def test_sglang_is_asked_for_its_usage_in_a_request_that_it_takes(server):
    server.serves(fake.sglang_reply, "sglang")
    trace = run(server.url)
    assert [path for path, _, _ in server.requests].count("/v1/chat/completions") == 1
    assert (summarize(trace)["tokens"], trace.totals[-1].counted_tokens) == (41, 40)


def test_a_server_that_refuses_other_fields_is_still_asked_for_its_usage(server):
    server.serves(fake.sglang_reply, "a proxy")
    assert summarize(run(server.url))["tokens"] == 41


def test_a_server_that_answers_in_one_piece_gives_its_totals_and_no_rounds(server):
    server.serves(fake.llama_whole())
    trace = run(server.url)
    summary = summarize(trace)
    assert [summary[name] for name in ("tokens", "drafted", "accepted", "rounds")] == [48, 40, 36, None]
    assert trace.rounds == []


def test_any_other_server_gives_tokens_and_times_even_if_it_is_strict(server):
    known = {"model", "messages", "stream", "max_tokens", "temperature", "top_p", "seed"}
    server.serves(lambda body: PLAIN if body.keys() <= known else (400, {"error": "unknown field"}))
    trace = run(f"{server.url}/v1/")
    assert (trace.text, trace.end.stop, rounds_of(trace)) == ("Hello", "eos", [(0, 0)])
    assert "guesses" in trace.header.lacks and "Can't tell the rounds" in trace.end.message
    summary = summarize(trace)
    assert {summary[name] for name in ("token_ids", "rounds", "drafted", "accepted", "tokens_per_round")} == {None}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((503, {"error": {"message": "Loading model"}}), "still loading"),
        ((401, {}), "asks for an API key"),
        ((400, {"error": {"message": "too long"}}), "refused the request: too long"),
        ((404, b"<html>"), "no such model"),
        ((302, b"", ("Location", "/elsewhere")), "redirects"),
        ((200, b"<html>Welcome</html>"), "isn't an event stream"),
        ([b"data: [1, 2]\n\n"], "unknown shape"),
        ([DONE], "no reply"),
    ],
)
def test_a_fault_before_the_reply_is_named(server, answer, words):
    server.serves(answer)
    trace, message = until_failure(stream(server.url))
    assert trace is None and words in message
    assert message.count("The server") == 1
    assert all(path != "/elsewhere" for path, _, _ in server.requests)


def test_a_server_that_is_down_is_named():
    (gone := FakeServer()).close()
    assert "Is it running?" in until_failure(stream(gone.url))[1]


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ([HANG_UP], "hung up"),
        ([], "hung up"),
        ([b'data: {"choi'], "hung up"),
        ([STALL], "stalled"),
        ([b"data: {oops\n\n"], "isn't valid JSON"),
        ([event({"error": {"message": "out of cache"}})], "out of cache"),
        ([event(delta("x") | {"timings": {"predicted_n": 2, "predicted_ms": 0}})], "don't add up"),
    ],
)
def test_a_fault_during_the_reply_keeps_the_rounds_so_far(server, monkeypatch, ending, words):
    monkeypatch.setenv("DRAFTSCOPE_STALL_SECONDS", "0.5" if ending == [STALL] else "20")
    server.serves(recorded("model-chat")[:9] + ending)
    trace, message = until_failure(stream(server.url))
    assert words in message and message.count("The server") == 1
    assert (trace.end.stop, trace.end.message, len(trace.tokens)) == ("error", message, 8)


def test_stopping_ends_the_trace_and_the_request(server):
    server.serves([*recorded("model-chat")[:9], STALL])
    monitor = Monitor()

    def stopped():
        for each in stream(server.url, monitor):
            yield each
            if isinstance(each, Committed):
                monitor.cancelled.set()

    trace, _ = until_failure(stopped(), Cancelled)
    assert trace.end.stop == "cancelled" and trace.rounds
    assert server.abandoned.wait(10)


def test_secrets_reach_the_server_and_nothing_else(server, monkeypatch):
    server.serves([*PLAIN[:3], event({"error": "sk-secret, hunter2 and tok3n ran out"})])
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-someone-else")
    until_failure(stream(server.url))
    assert "Authorization" not in server.requests[-1][1]
    monkeypatch.setenv("DRAFTSCOPE_API_KEY", "sk-secret")
    trace, message = until_failure(stream(server.url))
    assert server.requests[-1][1]["Authorization"] == "Bearer sk-secret"
    assert "sk-secret" not in encode(trace).decode() + message
    trace, message = until_failure(stream(server.url.replace("//", "//me:hunter2@") + "?key=tok3n"))
    path, headers, _ = server.requests[-1]
    assert path.endswith("?key=tok3n") and headers["Authorization"].startswith("Basic ")
    assert not any(secret in encode(trace).decode() + message for secret in ("hunter2", "tok3n"))


@pytest.mark.parametrize(
    "url", ["localhost:8080", "http://u:p@localhost:8080/v1/", " http://localhost:8080/v1/chat/completions"]
)
def test_an_address_is_taken_as_people_copy_it(url):
    assert parse_address(url).root == "http://localhost:8080"


@pytest.mark.parametrize("url", ["", "ftp://localhost", "http://", "http://localhost:port", "http://me:1/2@localhost"])
def test_what_is_no_address_is_refused_without_being_repeated(url):
    with pytest.raises(BadInputError, match="must be an http or https URL"):
        parse_address(url)
    assert public_address(url) == ""
