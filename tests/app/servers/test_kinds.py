import pytest

from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.servers.kind import RoundField, ServerKind
from draftscope.app.servers.registry import SERVERS
from draftscope.app.servers.runs import server_run
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import EngineTotals
from draftscope.app.trace.figures import run_figures
from draftscope.app.trace.trace import Trace
from tests.app.servers import fake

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
