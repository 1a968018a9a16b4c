"""A reply's reasoning, content and tool calls, told apart in each API."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from draftscope.app.servers.chunks import parse_chunk
from draftscope.app.servers.faults import ServerError
from draftscope.app.servers.messages import ReplyEnded
from draftscope.app.servers.stalls import StallTimer
from draftscope.app.settings.messages import Message, ToolCall
from draftscope.app.trace.file import load_trace
from tests.app.servers import fake
from tests.app.servers.fake import event
from tests.app.servers.relaying import STREAMED, send
from tests.app.servers.wire import call, chat, named, recorded_from

words = st.text("ab é\n", max_size=5)
calls = st.lists(st.tuples(st.sampled_from(["look", "go"]), st.dictionaries(words, words, max_size=1)), max_size=3)


@st.composite
def messages(draw):
    made = [
        ToolCall(name, json.dumps(given, ensure_ascii=False), f"c{at}") for at, (name, given) in enumerate(draw(calls))
    ]
    return Message("assistant", draw(words), draw(words), tuple(made))


def cut(text):
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def whole_chat(message):
    return [event({"choices": [{"message": message.as_openai(), "finish_reason": "stop"}]})]


def streamed_chat(message):
    yield from (event(chat(reasoning=text, reasoning_content=text)) for text in cut(message.reasoning))
    yield from (event(chat(content=text)) for text in cut(message.content))
    for index, each in enumerate(message.tool_calls):
        yield event(call(index, each.name, "", each.id))
        yield from (event(call(index, arguments=text)) for text in cut(each.arguments))


def whole_messages(message):
    blocks = [{"type": "thinking", "thinking": message.reasoning}, {"type": "text", "text": message.content}]
    for each in message.tool_calls:
        blocks.append({"type": "tool_use", "id": each.id, "name": each.name, "input": json.loads(each.arguments)})
    return [event({"type": "message", "content": blocks, "stop_reason": "end_turn"})]


def streamed_messages(message):
    def deltas(index, kind, key, text):
        return (named("content_block_delta", index=index, delta={"type": kind, key: part}) for part in cut(text))

    yield named("message_start", message={"role": "assistant", "content": []})
    yield from deltas(0, "thinking_delta", "thinking", message.reasoning)
    yield from deltas(0, "signature_delta", "signature", "abc")
    yield from deltas(1, "text_delta", "text", message.content)
    for index, each in enumerate(message.tool_calls, 2):
        block = {"type": "tool_use", "id": each.id, "name": each.name, "input": {}}
        yield named("content_block_start", index=index, content_block=block)
        yield from deltas(index, "input_json_delta", "partial_json", "" if each.arguments == "{}" else each.arguments)
    yield named("message_delta", delta={"stop_reason": "end_turn"})


def items(message):
    yield {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": message.reasoning}]}
    yield {"type": "message", "content": [{"type": "output_text", "text": message.content}]}
    for each in message.tool_calls:
        yield {"type": "function_call", "id": "fc", "call_id": each.id, "name": each.name, "arguments": each.arguments}


def whole_response(message):
    return [event({"status": "completed", "output": list(items(message))})]


def streamed_response(message, numbered=True):
    def place(index):
        return {"output_index": index} if numbered else {}

    yield from (named("response.reasoning_text.delta", delta=text) for text in cut(message.reasoning))
    yield from (named("response.output_text.delta", delta=text) for text in cut(message.content))
    yield named("response.output_text.done", text=message.content)
    for index, item in list(enumerate(items(message)))[2:]:
        yield named("response.output_item.added", item=item | {"arguments": ""}, **place(index))
        for text in cut(item["arguments"]):
            yield named("response.function_call_arguments.delta", delta=text, **place(index))
    yield from (named("response.output_item.done", item=item, **place(at)) for at, item in enumerate(items(message)))
    yield named("response.completed", response={"output": list(items(message))})


def unnumbered_response(message):
    return streamed_response(message, numbered=False)


APIS = [whole_chat, streamed_chat, whole_messages, streamed_messages, whole_response, streamed_response]


@pytest.mark.parametrize("api", [*APIS, unnumbered_response])
@settings(max_examples=30)
@given(message=messages())
def test_a_message_comes_back_as_it_was_written_unless_it_is_plain(api, message):
    end = recorded_from(api(message)).end
    assert end.reply == (message if message.reasoning or message.tool_calls else None)
    assert end.text.startswith(message.reasoning + message.content)


@pytest.mark.parametrize(
    "chunks",
    [
        [call(0, "a", "{", "1"), call(1, "b", "{", "2"), call(0, arguments="}"), call(1, arguments="}")],
        [call(0, "a", "{}", "1"), call(0, "b", "{", "2"), call(0, arguments="}")],
        [call(None, "a", "{"), call(None, arguments="}"), call(None, "b", {})],
        [call(0, "a", "{", "1"), call(0, "a", "}", "1"), call(1, "b"), call(1, "b", "{}")],
    ],
    ids=["interleaved", "one index for all", "no index", "repeated names"],
)
def test_calls_are_told_apart_however_a_server_marks_them(chunks):
    made = recorded_from(map(event, chunks)).end.reply.tool_calls
    assert [(each.name, each.arguments) for each in made] == [("a", "{}"), ("b", "{}")]


@pytest.mark.parametrize(
    "thought",
    [
        event(chat(reasoning="Hm")),
        event(chat(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}])),
        named("response.reasoning_summary_text.delta", delta="Hm"),
        event({"output": [{"type": "reasoning", "summary": [{"text": "Hm"}]}]}),
    ],
)
def test_reasoning_goes_by_other_names(thought):
    assert recorded_from([thought, event(chat(content="Yes"))]).end.reply == Message("assistant", "Yes", "Hm")


def test_a_watched_reply_has_its_message_and_a_call_without_arguments_is_a_call(server, start):
    message = Message("assistant", "", tool_calls=(ToolCall("look", id="c"),))
    relay = start([])
    server.routes["/v1/messages"] = list(streamed_messages(message))
    send(relay.url, path="/v1/messages").read()
    ended = relay.next(ReplyEnded)
    assert (ended.kind, load_trace(ended.path).end.reply) == ("tool call", message)


@pytest.mark.parametrize("thinking", [True, False, None])
def test_a_watched_reply_says_whether_thinking_was_asked_for(start, thinking):
    relay = start(fake.chunked_reply, "someone")
    asked = {} if thinking is None else {"chat_template_kwargs": {"enable_thinking": thinking}}
    send(relay.url, STREAMED | asked).read()
    assert load_trace(relay.next(ReplyEnded).path).header.thinking is thinking


KEYS = ["choices", "delta", "message", "content", "content_block", "item", "output", "tool_calls", "function", "type"]
KEYS += ["index", "name", "input", "error", "code", "response", "finish_reason", "prompt_progress"]
leaves = st.sampled_from([None, 0, 500, "a", "tool_use", "thinking", "response.output_item.done", "function_call"])


def objects(values):
    return st.dictionaries(st.sampled_from(KEYS), values, max_size=3)


@settings(max_examples=150)
@given(objects(st.recursive(leaves, lambda inner: objects(inner) | st.lists(inner, max_size=2), max_leaves=6)))
def test_a_chunk_of_any_shape_gives_a_message_or_a_sound_trace(chunk):
    with suppress(ServerError):
        StallTimer(1).notice(parse_chunk(json.dumps(chunk).encode(), 0))
        assert recorded_from([event(chunk)]).end
