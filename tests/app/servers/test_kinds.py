import pytest

from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.servers.chunks import parse_chunk
from draftscope.app.servers.kind import RoundField, ServerKind
from draftscope.app.servers.messages import ReplyEnded
from draftscope.app.servers.recognition import Identity
from draftscope.app.servers.registry import SERVERS
from draftscope.app.servers.runs import server_run
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import EngineTotals
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.file import load_trace
from draftscope.app.trace.trace import Trace
from tests.app.servers import fake
from tests.app.servers.relaying import ASKED, STREAMED, send

LLAMA = fake.disguised_llama(fake.recorded("model-chat"))


def run(server):
    return Trace.of(server_run(Request(Settings(server=server.url, prompt="Hi")), Monitor()))


def counts(trace):
    figures = run_figures(trace)
    return figures.tokens, figures.drafted, figures.accepted


@pytest.mark.parametrize(
    ("owner", "name"), [("llamacpp", "llama-server"), ("vllm", "vLLM"), ("sglang", "SGLang"), ("me", ""), (None, "")]
)
def test_a_server_is_named_by_the_owner_of_its_model(server, owner, name):
    server.serves(fake.chunked_reply, owner)
    assert run(server).header.target.kernel == name


@pytest.mark.parametrize("owner", ["llamacpp", "vllm", "a proxy"])
@pytest.mark.parametrize(("chat", "told"), [(LLAMA, (15, 10, 10)), (fake.vllm_reply, (7, 6, 3))], ids=["llama", "vllm"])
def test_rounds_are_read_by_what_is_sent_whatever_the_server_calls_itself(server, owner, chat, told):
    server.serves(chat, owner)
    trace = run(server)
    assert counts(trace) == told
    assert "guesses" not in trace.lacks


@pytest.mark.parametrize(
    ("chat", "dropped", "told"),
    [(LLAMA, "timings_per_token", (15, 10, 10)), (fake.vllm_reply, "return_token_ids", (7, 6, 3))],
    ids=["llama", "vllm"],
)
def test_a_kind_that_shows_only_in_the_last_chunk_still_gives_its_totals(server, chat, dropped, told):
    server.serves(lambda body: chat(body | {dropped: False}), "a proxy")
    trace = run(server)
    assert counts(trace) == told
    assert "guesses" in trace.lacks


@pytest.mark.parametrize(("version", "found"), [({"made": 1}, True), ((404, {}), False), ((500, {}), False)])
def test_a_kind_that_no_listing_names_is_detected_and_then_asked_and_read_alone(server, monkeypatch, version, found):
    async def detect(client, models):
        return await client.ask("/version", dict) is not None

    kind = ServerKind(
        name="Made up",
        detect=detect,
        round_fields=lambda path, body: [RoundField("tell")],
        read_totals=lambda chunk, stop: EngineTotals(drafted=40, accepted=30),
    )
    monkeypatch.setitem(SERVERS, kind.name, kind)
    server.serves(fake.chunked_reply)
    server.routes["/version"] = version
    assert counts(run(server)) == ((41, 40, 30) if found else (41, None, None))
    asked = server.requests[-1][2]
    assert ("tell" in asked, "timings_per_token" in asked) == (found, not found)


TELLING_TOTALS = [(fake.speculating_sglang, "sglang"), (fake.lm_studio_reply, "organization_owner")]


@pytest.mark.parametrize(("chat", "owner"), [*TELLING_TOTALS, (fake.lm_studio_reply, "a proxy")])
def test_a_run_takes_the_totals_less_guesses_that_were_never_verified(server, chat, owner):
    server.serves(chat, owner)
    assert counts(run(server)) == (41, 40, 30)


@pytest.mark.parametrize(("chat", "owner"), TELLING_TOTALS)
def test_the_relay_takes_the_totals_and_hides_that_it_asked(server, start, chat, owner):
    relay = start(chat, owner)
    own = ({"return_cached_tokens_details": True}, {"return_spec_tokens_details": True})
    for fields in ({}, *own, {"stream_options": {"include_usage": True}}):
        assert send(relay.url, STREAMED | fields).read() == send(server.url, STREAMED | fields).read()
        assert counts(load_trace(relay.next(ReplyEnded).path)) == (41, 40, 30)


@pytest.mark.parametrize(
    ("more", "told"),
    [
        ({"stats": fake.LM_STUDIO_STATS}, (40, 30)),
        ({"usage": {"completion_tokens": 41} | fake.LM_STUDIO_STATS}, (40, 30)),
        ({"stats": {}}, (None, None)),
        ({"stats": ["another", "server's"]}, (None, None)),
        ({"stats": fake.LM_STUDIO_STATS | {"ignored_draft_tokens_count": 99}}, (None, None)),
    ],
)
def test_lm_studios_totals_of_a_whole_reply(start, more, told):
    relay = start(fake.whole_reply(usage={"completion_tokens": 41}) | more, "organization_owner")
    send(relay.url, ASKED).read()
    assert counts(load_trace(relay.next(ReplyEnded).path)) == (41, *told)


def with_steps(**steps):
    ending = {"choices": [], "usage": {"completion_tokens": 7}, "metrics": {"speculative_decoding": steps}}
    return lambda body: [*fake.vllm_reply(body)[:-2], fake.event(ending), fake.DONE]


def test_a_guess_that_vllm_never_verified_is_not_rejected(server):
    steps = {"per_step_drafted": [3, 3, 3], "per_step_verified": [2, 0, 2], "per_step_accepted": [2, 0, 1]}
    server.serves(with_steps(num_draft_tokens=9, **steps), "vllm")
    trace = run(server)
    assert [(len(each.guesses), len(each.rejected)) for each in trace.rounds] == [(2, 0), (0, 0), (2, 1)]
    assert (trace.end.totals.drafted, trace.totals[-1].hit_rate) == (4, 0.75)

    server.serves(with_steps(num_draft_tokens=9, num_verified_draft_tokens=4, num_accepted_draft_tokens=3), "vllm")
    trace = run(server)
    assert (counts(trace), trace.tokens) == ((7, 4, 3), list(b"Abcdefg"))
    assert trace.end.arrivals is not None


def test_only_ids_within_a_choice_are_taken_for_vllms():
    def sender(chunk):
        return Identity().sender_of(parse_chunk(fake.event(chunk)[6:], 0)).name

    assert sender(fake.delta("A", token_ids=[65])) == "vLLM"
    assert sender({"content": "A", "tokens": [65], "stop": False}) == ""
