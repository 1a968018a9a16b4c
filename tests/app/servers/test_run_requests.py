import json

import pytest

from draftscope.app.errors import BadInputError, DraftscopeError
from tests.app.servers import fake
from tests.app.servers.asking import AGENT, notes_of, run, sent_to
from tests.app.servers.fake_routers import CHAT, completion, serve_lm_studio, serve_router, thinking_template

CHAT_PATH = "/v1/chat/completions"
STANDARD = {"model", "messages", "stream", "stream_options", "max_tokens", "temperature", "top_p", "seed"}
AGENTS_MESSAGES = [
    {"role": "system", "content": "Answer in Dutch."},
    {"role": "user", "content": "Hi"},
    {
        "role": "assistant",
        "content": "",
        "reasoning_content": "I should look.",
        "tool_calls": [
            {"type": "function", "id": "c1", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
        ],
    },
    {"role": "tool", "content": "Rain", "tool_call_id": "c1"},
]


@pytest.fixture
def llama(server):
    serve_router(server, {"wren": "loaded"})
    return server


def strict(*more):
    return lambda body: CHAT if body.keys() <= {*STANDARD, *more} else (400, {"error": "unknown field"})


def test_llama_servers_penalty_covers_the_whole_text_and_its_own_samplers_are_off(llama):
    trace = run(llama, repetition_penalty=1.3, max_new_tokens=40, temperature=0.7)
    [body] = sent_to(llama, "/completion")
    assert (body["repeat_penalty"], body["repeat_last_n"], notes_of(trace)) == (1.3, 90 + 40, "")
    assert body["samplers"] == ["penalties", "top_k", "temperature", "top_p", "min_p"]
    off = ["presence_penalty", "frequency_penalty", "mirostat", "dynatemp_range", "ignore_eos", "logit_bias", "top_k"]
    assert not any(body[name] for name in off)
    assert body["stop"] == ["\uffff"]


@pytest.mark.parametrize("owner", ["llamacpp", "a proxy"])
def test_a_llama_server_that_only_chats_gets_the_same(server, owner):
    server.serves(CHAT, owner)
    run(server, repetition_penalty=1.3, system="long " * 2000)
    [body] = sent_to(server, CHAT_PATH)
    assert body["repeat_last_n"] > 10_000 + 256
    assert (body["samplers"], body["presence_penalty"]) == (["penalties", "temperature"], 0)


def test_a_grammar_that_llama_server_was_started_with_is_named(llama):
    llama.routes["/completion"] = completion((9, "1"), generation_settings={"grammar": "root ::= [0-9]"})
    assert "started with a grammar" in run(llama).end.message


def test_a_lone_byte_of_a_character_ends_no_run_on_a_build_that_parses_every_reply(llama):
    def answer(body):
        parsers = json.loads(body.get("chat_parser", "{}")).get("parsers")
        return completion((9, "\ufffd")) if parsers == [{"type": "epsilon"}] else (500, {"error": "Failed to parse"})

    llama.routes["/completion"] = answer
    assert run(llama).text == "\ufffd"


def test_special_tokens_have_their_text_among_the_pieces_and_none_in_the_reply(llama):
    llama.routes["/completion"] = completion((7, ""), (9, "analysis"), (2, ""), (7, ""), (10, "final"))
    trace = run(llama)
    assert b"".join(trace.pieces[token] for token in trace.tokens) == b"<|channel|>analysis<|end|><|channel|>final"
    assert trace.text == trace.text_of(trace.tokens) == "analysisfinal"
    assert len(sent_to(llama, "/detokenize")) == 2


def test_a_special_token_that_starts_a_round_of_an_older_build_is_kept(llama):
    ending = {"predicted_n": 3, "predicted_ms": 5, "draft_n": 1, "draft_n_accepted": 1}
    round_ = [{"content": text, "tokens": [token], "timings": ending} for token, text in [(7, ""), (10, "final")]]
    first, last = completion((9, "So"))
    llama.routes["/completion"] = [first, *map(fake.event, round_), last]
    trace = run(llama)
    assert ([trace.pieces[token] for token in trace.tokens], trace.text) == (
        [b"So", b"<|channel|>", b"final"],
        "Sofinal",
    )


@pytest.mark.parametrize(("thinking", "told"), [("default", True), ("on", True), ("off", False)])
def test_llama_servers_template_shows_whether_thinking_is_on(llama, thinking, told):
    trace = run(llama, thinking=thinking)
    assert (trace.header.thinking, notes_of(trace)) == (told, "")


def test_a_run_says_what_the_servers_template_has_no_place_for(llama):
    llama.routes["/apply-template"] = lambda body: {"prompt": " ".join(each["content"] for each in body["messages"])}
    trace = run(llama, thinking="on", **AGENT)
    assert trace.header.thinking is None
    assert "left out the tools and a tool call." in notes_of(trace) and "wasn't switched on" in notes_of(trace)


def test_llama_server_tokenizes_the_whole_conversation(llama):
    assert notes_of(run(llama, **AGENT)) == ""
    tools, messages = json.loads(sent_to(llama, "/tokenize")[0]["content"])
    assert (tools[0]["function"]["name"], messages) == ("weather", AGENTS_MESSAGES)


@pytest.mark.parametrize("status", [400, 500])
def test_a_templates_refusal_comes_in_its_own_words_and_nothing_runs(llama, status):
    refusal = status, {"error": {"message": "Roles must alternate"}}
    llama.routes["/apply-template"] = lambda body: refusal if len(body["messages"]) > 1 else {"prompt": "Hi"}
    with pytest.raises(DraftscopeError, match="Roles must alternate"):
        run(llama, **AGENT)
    assert sent_to(llama, CHAT_PATH) == sent_to(llama, "/completion") == []


@pytest.mark.parametrize("owner", ["llamacpp", "sglang", "someone"])
def test_a_chat_route_gets_the_whole_conversation(server, owner):
    server.serves(CHAT, owner)
    run(server, **AGENT)
    [body] = sent_to(server, CHAT_PATH)
    assert (body["messages"], body["tools"][0]["function"]["parameters"]) == (AGENTS_MESSAGES, {"type": "object"})


def test_no_fallback_drops_the_tools(server):
    server.serves(strict())
    with pytest.raises(BadInputError, match="unknown field"):
        run(server, **AGENT)


def test_vllm_gets_earlier_reasoning_by_its_own_name_and_shows_whether_thinking_is_on(server):
    server.serves(fake.vllm_reply, "vllm")
    server.routes["/tokenize"] = lambda body: {"tokens": list(thinking_template(body)["prompt"].encode())}
    server.routes["/detokenize"] = lambda body: {"prompt": bytes(body["tokens"]).decode()}
    trace = run(server, thinking="off", temperature=1.0, top_k=5, **AGENT)
    [body] = sent_to(server, CHAT_PATH)
    assert (body["messages"][2]["reasoning"], body["top_k"], body["presence_penalty"]) == ("I should look.", 5, 0)
    assert (trace.header.thinking, notes_of(trace)) == (False, "")


def test_sglangs_narrower_penalty_is_named(server):
    server.serves(fake.sglang_reply, "sglang")
    assert "only the reply's tokens" in notes_of(run(server, repetition_penalty=1.2))
    assert notes_of(run(server)) == ""


def test_a_setting_that_a_server_may_ignore_is_named(server):
    asked = {"temperature": 1.0, "top_k": 5, "min_p": 0.1, "thinking": "off"}
    server.serves(CHAT)
    trace = run(server, **asked)
    assert "isn't known to honour top-k, min-p and thinking," in notes_of(trace) and trace.header.thinking is None
    serve_lm_studio(server)
    assert "isn't known to honour min-p and thinking," in notes_of(run(server, **asked))


def test_a_setting_that_a_fallback_drops_is_named(server):
    server.serves(strict())
    assert run(server, temperature=1.0, top_k=5, thinking="off").header.target.notes == (
        "The server refused a request with top-k and thinking, so the run went without.",
        "The server refused a fuller request, so any default of its own for min-p and repeat penalty applied.",
    )
    assert "stream_options" in sent_to(server, CHAT_PATH)[-1]


def test_a_fallback_keeps_a_setting_that_the_server_takes(server):
    server.serves(strict("top_k"))
    assert "went without" not in notes_of(run(server, temperature=1.0, top_k=5))
    assert sent_to(server, CHAT_PATH)[-1]["top_k"] == 5


def test_a_setting_that_a_greedy_run_has_no_use_for_is_named_once(server):
    server.serves(CHAT)
    [note] = run(server, top_k=5).header.target.notes
    assert "greedy, so top-k had no effect" in note


def test_a_raw_run_sends_the_same_text_that_a_model_here_gets(server):
    server.serves(CHAT)
    server.routes["/v1/completions"] = server.routes[CHAT_PATH]
    run(server, raw=True, system="Be brief.")
    assert sent_to(server, "/v1/completions")[0]["prompt"] == "Be brief.\n\nHi"


def test_a_templates_refusal_isnt_crowded_out_by_its_source(llama):
    refusal = 500, {"error": {"message": f"While executing {'x' * 400} Error: Jinja Exception: Roles must alternate"}}
    llama.routes["/apply-template"] = lambda body: refusal if len(body["messages"]) > 1 else {"prompt": "Hi"}
    with pytest.raises(DraftscopeError, match="Roles must alternate"):
        run(llama, **AGENT)
