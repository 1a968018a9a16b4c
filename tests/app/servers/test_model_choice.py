import asyncio
import random

import pytest

from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.progress import Monitor
from draftscope.app.servers.address import parse_address
from draftscope.app.servers.client import Client, new_session
from draftscope.app.servers.listing import ListedModel
from draftscope.app.servers.model_choice import named_model
from draftscope.app.servers.runs import server_catalogue
from draftscope.app.servers.upstream import ask_upstream
from tests.app.servers.asking import notes_of, run, sent_to
from tests.app.servers.fake import STALL
from tests.app.servers.fake_routers import CHAT, serve_llama_swap, serve_lm_studio, serve_ollama, serve_router

NAMES = ["giant:70b", "giant:8b", "wren:2b", "wren:latest", "owl:7b", "/m/Finch-Q4.gguf", "lark.gguf", "acme/Tit:Q4"]
LISTED = [*map(ListedModel, NAMES), ListedModel("crow", aliases=("raven", "owl:7b"))]


def refusal(server, **settings):
    with pytest.raises(BadInputError) as caught:
        run(server, **settings)
    return str(caught.value)


@pytest.mark.parametrize(
    ("wanted", "name"),
    [
        ("wren", "wren:latest"),
        ("WREN:Latest", "wren:latest"),
        ("wren:2b", "wren:2b"),
        ("crow:latest", "crow"),
        ("raven", "raven"),
        ("owl", "owl:7b"),
        ("finch-q4", "/m/Finch-Q4.gguf"),
        ("Finch-Q4.gguf", "/m/Finch-Q4.gguf"),
        ("C:\\models\\lark.gguf", "lark.gguf"),
        ("acme/tit", "acme/Tit:Q4"),
        ("tit", "acme/Tit:Q4"),
    ],
)
def test_a_name_is_read_as_people_write_it(wanted, name):
    assert named_model(LISTED, wanted, takes_unlisted=False).name == name


@pytest.mark.parametrize("wanted", ["wre", "owl:70b", "other/Tit:Q4", "/other/Finch-Q4.gguf", "latest"])
def test_a_name_that_is_only_alike_is_refused_with_the_list(wanted):
    with pytest.raises(BadInputError, match=r"has no model .* It lists giant:70b, giant:8b, "):
        named_model(LISTED, wanted, takes_unlisted=False)


def test_a_name_that_fits_several_models_is_refused_with_those():
    with pytest.raises(BadInputError, match=r"any of the server's giant:70b, giant:8b\. "):
        named_model(LISTED, "giant", takes_unlisted=False)


@pytest.mark.parametrize("state", ["loaded", "loading", "sleeping"])
def test_a_router_keeps_the_model_in_use_when_none_is_named(server, state):
    states = {"giant": "unloaded", "embed": "loaded", "wren": state}
    serve_router(server, states, arguments={"embed": ["--embeddings"]})
    trace = run(server)
    assert (trace.header.target.name, states["giant"], notes_of(trace)) == ("wren", "unloaded", "")


@pytest.mark.parametrize(
    ("state", "target", "words"),
    [
        ("loaded", "owl", "no model owl. It lists wren (loaded), giant."),
        ("unloaded", "", "none of its models loaded. It lists giant, wren."),
    ],
)
def test_a_router_loads_nothing_on_a_guess(server, state, target, words):
    serve_router(server, {"giant": "unloaded", "wren": state})
    assert words in refusal(server, target=target)
    assert [path for path, _, _ in server.requests] == ["/v1/models"]


def test_a_router_that_loads_is_waited_for_longer_than_any_stall(server, monkeypatch):
    serve_router(server, {"giant": "unloaded", "wren": "unloaded"}, aliases={"bird": "wren"})
    read, waits, reports = Client.read, [], []

    async def watched(client, path, body, patience):
        waits.append((bool(body), patience))
        return await read(client, path, body, patience)

    monkeypatch.setattr(Client, "read", watched)
    trace = run(server, reports.append, target="bird")
    assert next(patience for names_model, patience in waits if names_model) == 1800
    assert reports[1].activity == "Waiting for the server to load bird"
    assert (trace.text, trace.header.target.parameters) == ("Yes", 135)


@pytest.mark.parametrize(
    ("answer", "words"), [([STALL], "hasn't loaded the model"), ((500, {"error": "failed to load"}), "failed to load")]
)
def test_a_load_that_fails_is_named(server, monkeypatch, answer, words):
    serve_router(server, {"wren": "unloaded"})
    server.routes["/tokenize"] = answer
    if answer == [STALL]:
        monkeypatch.setattr("draftscope.app.servers.patience._LOADING_FACTOR", 0.005)
    with pytest.raises(DraftscopeError, match=words):
        run(server)


def test_ollama_runs_the_named_model_or_else_the_loaded_one_that_writes(server):
    serve_ollama(server, {"embed:latest": 512, "giant:8b": 4096})
    run(server)
    run(server, target="wren")
    assert [body["model"] for body in sent_to(server, "/api/chat")] == ["giant:8b", "wren:latest"]
    assert "giant:8b ran. The server has also loaded wren:latest." in notes_of(run(server))


@pytest.mark.parametrize(
    ("running", "target", "asked"),
    [(["wren"], "", "wren"), (["hidden"], "", "hidden"), ([], "wren:high", "wren:high"), ([], "hidden", "hidden")],
)
def test_llama_swap_runs_the_loaded_model_and_takes_aliases_and_unlisted_names(server, running, target, asked):
    serve_llama_swap(server, running)
    assert notes_of(run(server, target=target)) == ""
    [body] = sent_to(server, "/v1/chat/completions")
    assert (body["model"], body["timings_per_token"]) == (asked, True)


def test_llama_swaps_refusal_of_a_name_comes_with_the_list(server):
    serve_llama_swap(server, ["wren"])
    assert refusal(server, target="owl").endswith("requested model. It lists wren (loaded), giant.")


def test_lm_studio_runs_the_loaded_model_that_writes(server):
    serve_lm_studio(server)
    assert run(server).header.target.name == "wren"


@pytest.mark.parametrize("owner", ["vllm", "sglang", "someone"])
def test_the_first_of_several_models_runs_only_where_all_are_loaded(server, owner):
    server.serves(CHAT)
    server.routes["/v1/models"] = {"data": [{"id": name, "owned_by": owner} for name in ("base", "adapter")]}
    if owner == "someone":
        assert "doesn't say which of its models is loaded. It lists base, adapter." in refusal(server)
    else:
        assert run(server).header.target.name == "base"


def test_a_server_without_a_list_gets_the_name_as_it_is(server):
    server.routes["/v1/chat/completions"] = CHAT
    assert run(server, target="anything").header.target.name == "anything"


def test_the_relay_learns_a_routers_kind_and_loads_nothing(server):
    states = {"giant": "unloaded", "wren": "unloaded"}
    serve_router(server, states)

    async def ask():
        async with new_session() as session:
            return await ask_upstream(Client(parse_address(server.url), session))

    upstream = asyncio.run(ask())
    assert (upstream.identity.kind.name, upstream.defaults) == ("llama-server", {})
    assert [path for path, _, _ in server.requests] == ["/v1/models", "/props"]


def anything(rng, depth=2):
    keys = ["value", "args", "n_vocab", "n_params", "llamaswap", "aliases", "type"]
    leaves = [None, True, -1, 2**70, 1.5, "", "loaded", "alias"]
    if depth and rng.random() < 0.6:
        values = [anything(rng, depth - 1) for _ in range(3)]
        return values if rng.random() < 0.3 else dict(zip(rng.sample(keys, 3), values, strict=True))
    return rng.choice(leaves)


@pytest.mark.parametrize("owner", ["llamacpp", "llama-swap", "organization_owner", 7])
def test_no_field_of_an_entry_hides_its_model(server, owner):
    rng = random.Random(0)
    entries = [
        {"id": f"m{number}", "owned_by": owner} | {key: anything(rng) for key in ("status", "meta", "aliases")}
        for number in range(200)
    ]
    server.routes["/v1/models"] = {"data": [*entries, *(anything(rng) for _ in range(20))]}
    catalogue = server_catalogue(server.url, Monitor())
    assert all(catalogue.choose(entry["id"]).name == entry["id"] for entry in entries)
    assert all(model.vocabulary_size > 0 and 0 <= model.parameters < 2**53 for model in catalogue.models)
