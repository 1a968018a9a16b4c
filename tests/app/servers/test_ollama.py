import json
import random

import pytest

from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.kinds.ollama.lines import as_openai
from draftscope.app.servers.ndjson import LineSplitter
from draftscope.app.settings.messages import Message, ToolCall
from tests.app.servers.asking import AGENT, notes_of, run, sent_to
from tests.app.servers.fake import HANG_UP
from tests.app.servers.fake_routers import CHAT, lines, ollama_ending, serve_ollama


@pytest.fixture
def ollama(server):
    serve_ollama(server, {"wren:latest": 4096})
    return server


def test_a_run_has_ollamas_own_counts_and_its_reasoning_apart(ollama):
    trace = run(ollama)
    totals = trace.end.totals
    assert (trace.header.target.kernel, trace.end.reply) == ("Ollama", Message("assistant", "Hello", "Hm."))
    assert (totals.tokens, totals.timed_tokens, totals.seconds, totals.prefill_s) == (5, 4, 2.0, 0.1)


def test_every_setting_is_sent_as_an_option(ollama):
    trace = run(ollama, temperature=1.0, top_k=5, min_p=0.1, repetition_penalty=1.2, seed=3, max_new_tokens=9)
    [body] = sent_to(ollama, "/api/chat")
    assert body["options"] == {
        "num_predict": 9,
        "temperature": 1.0,
        "top_k": 5,
        "top_p": 1.0,
        "min_p": 0.1,
        "seed": 3,
        "repeat_penalty": 1.2,
        "repeat_last_n": 4096,
        "presence_penalty": 0,
        "frequency_penalty": 0,
        "typical_p": 1,
        "num_ctx": 4096,
    }
    assert (body["truncate"], notes_of(trace)) == (False, "")


def test_a_raw_prompt_goes_past_the_template(ollama):
    assert run(ollama, raw=True).text == "Hello"
    [body] = sent_to(ollama, "/api/generate")
    assert (body["prompt"], body["raw"]) == ("Hi", True)


@pytest.mark.parametrize(
    ("model", "thinking", "told", "noted"),
    [
        ({}, "default", True, False),
        ({}, "off", False, False),
        ({"family": "gptoss"}, "off", True, True),
        ({"capabilities": ["completion"]}, "on", None, True),
        ({"capabilities": ["completion"]}, "default", None, False),
    ],
)
def test_thinking_is_switched_where_the_model_can(server, model, thinking, told, noted):
    serve_ollama(server, {"wren:latest": 4096}, **model)
    trace = run(server, thinking=thinking)
    assert (trace.header.thinking, sent_to(server, "/api/chat")[0].get("think")) == (told, told)
    assert ("wasn't switched" in notes_of(trace)) == noted


@pytest.mark.parametrize(
    ("version", "loaded", "asked"), [("0.33.0", 8192, 8192), ("0.24.0", 1500, 1500), ("0.24.0", 8192, None)]
)
def test_nothing_is_asked_for_that_would_reload_the_model(server, version, loaded, asked):
    serve_ollama(server, {"wren:latest": loaded}, version)
    run(server)
    [body] = sent_to(server, "/api/chat")
    assert body["options"].get("num_ctx") == asked
    assert not body.keys() & {"shift", "keep_alive"} and sent_to(server, "/api/generate") == []


@pytest.mark.parametrize(
    ("served", "settings", "words"),
    [
        ({"version": "0.24.0"}, {"repetition_penalty": 1.2}, "ignores the repeat penalty"),
        ({"version": "0.9.1"}, {}, "cuts a prompt"),
        ({}, {"temperature": 0.5, "top_p": 0.9}, "before the temperature"),
        ({"capabilities": ["completion"]}, {"after_prompt": AGENT["after_prompt"]}, "left out calls and results"),
    ],
)
def test_what_ollama_does_in_its_own_way_is_named(server, served, settings, words):
    serve_ollama(server, {"wren:latest": 4096}, **served)
    assert words in notes_of(run(server, **settings))


@pytest.mark.parametrize(("context", "outgrown"), [(13, True), (14, False)])
def test_a_text_that_outgrows_the_context_is_named(server, context, outgrown):
    serve_ollama(server, {"wren:latest": context})
    assert ("outgrew Ollama's context" in run(server).end.message) == outgrown


def test_an_agents_chat_goes_in_and_comes_back_in_ollamas_shape(ollama):
    call = {"id": "c2", "function": {"name": "weather", "arguments": {"city": "Tromsø"}}}
    ollama.routes["/api/chat"] = lines({"message": {"tool_calls": [call]}}, ollama_ending())
    assert run(ollama, **AGENT).end.reply.tool_calls == (ToolCall("weather", '{"city": "Tromsø"}', "c2"),)
    [body] = sent_to(ollama, "/api/chat")
    assert body["tools"][0]["function"]["name"] == "weather"
    assert body["messages"] == [
        {"role": "system", "content": "Answer in Dutch."},
        {"role": "user", "content": "Hi"},
        {
            "role": "assistant",
            "content": "",
            "thinking": "I should look.",
            "tool_calls": [{"id": "c1", "function": {"name": "weather", "arguments": {"city": "Oslo"}}}],
        },
        {"role": "tool", "content": "Rain", "tool_name": "weather", "tool_call_id": "c1"},
    ]


def test_arguments_that_ollama_has_no_shape_for_are_refused(ollama):
    with pytest.raises(BadInputError, match="only as a JSON object"):
        run(ollama, after_prompt=(Message("assistant", "", tool_calls=(ToolCall("weather", "Oslo"),)),))


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        (lines({"error": "out of memory"}), "out of memory"),
        ([b'{"message": {"con'], "hung up"),
        ([HANG_UP], "hung up"),
        ([b"<html>\n"], "isn't valid JSON"),
    ],
)
def test_a_fault_in_the_stream_is_named(ollama, ending, words):
    ollama.routes["/api/chat"] = [*lines({"message": {"content": "Hel"}}), *ending]
    with pytest.raises(DraftscopeError, match=words):
        run(ollama)


def test_a_server_that_only_imitates_some_endpoints_is_not_taken_for_ollama(ollama):
    ollama.serves(CHAT)
    assert run(ollama).header.target.kernel == ""


@pytest.mark.parametrize("seed", range(20))
def test_lines_are_the_same_wherever_the_stream_is_cut(seed):
    rng = random.Random(seed)
    sent = [each.strip() for each in lines(*({"response": "é😀\n\u2028"[: rng.randrange(5)]} for _ in range(8)))]
    stream = b"".join(rng.choice([b"\n", b"\r\n", b"\n\n"]) + line for line in sent)
    cuts = sorted(rng.sample(range(len(stream)), rng.randrange(40)))
    splitter = LineSplitter()
    parts = (stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    assert [*(line for part in parts for line in splitter.feed(part)), *splitter.rest()] == sent


def test_a_damaged_line_is_read_or_refused_in_words():
    rng = random.Random(0)
    call = {"function": {"name": "f", "arguments": {"a": [1]}}}
    [whole] = lines(ollama_ending(message={"content": "é", "tool_calls": [call]}))
    for _ in range(2000):
        line = bytearray(whole)
        line[rng.randrange(len(line))] = rng.choice(b'"{}[]-0e.\\\xff')
        try:
            assert json.loads(as_openai(bytes(line)))["choices"]
        except ServerError as error:
            assert str(error).startswith("The server")
