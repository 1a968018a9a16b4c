"""One agent's chat in the shape of each API and data set."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.errors import BadInputError
from draftscope.app.servers.relay_request import settings_in
from draftscope.app.settings.messages import Conversation, Message, Tool, ToolCall
from draftscope.app.settings.prompts import Prompt, parse_conversation, read_conversation, read_prompts
from draftscope.app.settings.prompts.json_values import MAX_ITEMS
from draftscope.app.settings.schema import MAX_PROMPT_CHARACTERS
from tests.fuzz import mangled

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FUNCTION = {"name": "weather", "description": "Tells it.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]
ARGUMENTS = {"city": "Köln"}
WRITTEN = '{"city":"Köln"}'
SYSTEM = {"role": "system", "content": "Be brief."}
QUESTION = {"role": "user", "content": "Rain?"}


def agent(call_id="c1", reasoning="Look.", name="", result="Dry"):
    messages = (
        Message("system", "Be brief."),
        Message("user", "Rain?"),
        Message("assistant", "", reasoning, (ToolCall("weather", WRITTEN, call_id),)),
        Message("tool", result, tool_call_id=call_id, name=name),
    )
    return Conversation(messages, (Tool("weather", "Tells it.", json.dumps(SCHEMA, separators=(",", ":"))),))


def openai(reasoning="reasoning_content", arguments=WRITTEN, tools=TOOLS):
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": arguments}}
    calling = {"role": "assistant", "content": None, reasoning: "Look.", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "c1", "content": "Dry"}
    return {"messages": [SYSTEM, QUESTION, calling, result], "tools": tools}


def text(words, kind="text"):
    return {"type": kind, "text": words}


LEGACY = {
    "functions": [FUNCTION],
    "messages": [
        SYSTEM,
        QUESTION,
        {"role": "assistant", "content": None, "function_call": {"name": "weather", "arguments": WRITTEN}},
        {"role": "function", "name": "weather", "content": "Dry"},
    ],
}
ANTHROPIC = {
    "system": [text("Be "), text("brief.")],
    "tools": [{"name": "weather", "description": "Tells it.", "input_schema": SCHEMA}],
    "messages": [
        {"role": "user", "content": [text("Rain?")]},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Look.", "signature": "x"},
                {"type": "redacted_thinking", "data": "x"},
                {"type": "tool_use", "id": "c1", "name": "weather", "input": ARGUMENTS},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [text("D"), text("ry")]}]},
    ],
}
RESPONSES = {
    "instructions": "Be brief.",
    "tools": [{"type": "function", **FUNCTION}, {"type": "web_search"}],
    "input": [
        {"type": "message", "role": "user", "content": [text("Rain?", "input_text")]},
        {"type": "reasoning", "summary": [], "content": [text("Look.", "reasoning_text")]},
        {"type": "function_call", "id": "fc", "call_id": "c1", "name": "weather", "arguments": WRITTEN},
        {"type": "function_call_output", "call_id": "c1", "output": "Dry"},
    ],
}
OLLAMA = {
    "tools": TOOLS,
    "messages": [
        SYSTEM,
        QUESTION | {"images": []},
        {
            "role": "assistant",
            "content": "",
            "thinking": "Look.",
            "tool_calls": [{"function": {"name": "weather", "arguments": ARGUMENTS}}],
        },
        {"role": "tool", "tool_name": "weather", "content": "Dry"},
    ],
}
GEMINI = {
    "systemInstruction": {"parts": [{"text": "Be brief."}]},
    "tools": [{"functionDeclarations": [FUNCTION]}, {"googleSearch": {}}],
    "contents": [
        {"parts": [{"text": "Rain?"}]},
        {
            "role": "model",
            "parts": [{"text": "Look.", "thought": True}, {"functionCall": {"name": "weather", "args": ARGUMENTS}}],
        },
        {"role": "user", "parts": [{"functionResponse": {"name": "weather", "response": {"rain": 0}}}]},
    ],
}
SHAREGPT = {
    "system": "Be brief.",
    "tools": json.dumps([FUNCTION]),
    "conversations": [
        {"from": "human", "value": "Rain?"},
        {"from": "function_call", "value": json.dumps({"name": "weather", "arguments": ARGUMENTS})},
        {"from": "observation", "value": "Dry"},
        {"from": "gpt", "value": "No."},
    ],
}
REQUESTS = {
    "OpenAI": (openai(), agent()),
    "reasoning": (openai("reasoning"), agent()),
    "arguments as an object": (openai(arguments=ARGUMENTS), agent()),
    "tools as text": (openai(tools=json.dumps(TOOLS)), agent()),
    "functions": (LEGACY, agent("call00001", "", "weather")),
    "Anthropic": (ANTHROPIC, agent()),
    "Responses": (RESPONSES, agent()),
    "Ollama": (OLLAMA, agent("", name="weather")),
}
RECORDS = REQUESTS | {
    "Gemini": (GEMINI, agent("call00001", name="weather", result='{"rain":0}')),
    "ShareGPT": (SHAREGPT, agent("call00001", "")),
    "OpenAI's batch": ({"custom_id": "1", "body": RESPONSES}, agent()),
    "Anthropic's batch": ({"custom_id": "1", "params": ANTHROPIC}, agent()),
}


def messages_of(value):
    return parse_conversation(json.dumps(value)).conversation.messages


def relayed(body):
    return settings_in(body, "http://localhost:1", {})


@pytest.mark.parametrize("name", RECORDS)
def test_a_file_keeps_all_of_an_agent_s_chat(tmp_path, name):
    record, expected = RECORDS[name]
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(record, indent=1))
    assert read_conversation(path).conversation == expected
    assert read_prompts(path) == [Prompt.of(expected)]
    path.write_text(f"{json.dumps(record)}\n" * 2)
    assert read_prompts(path) == [Prompt.of(expected)] * 2


@pytest.mark.parametrize("name", REQUESTS)
def test_the_relay_keeps_all_of_an_agent_s_chat(name):
    body, expected = REQUESTS[name]
    settings = relayed(body)
    assert settings.conversation == expected
    assert (settings.system, settings.prompt, settings.raw) == ("Be brief.", "Rain?", False)


def test_a_table_s_cells_may_hold_messages_and_tools(tmp_path):
    cells = (json.dumps(value).replace('"', '""') for value in openai().values())
    (tmp_path / "p.csv").write_text("messages,tools\n" + ",".join(f'"{cell}"' for cell in cells))
    assert read_prompts(tmp_path / "p.csv") == [Prompt.of(agent())]


def test_a_call_stays_before_its_result_when_the_chat_goes_on():
    later = [{"role": "assistant", "content": "No."}, {"role": "user", "content": "Snow?"}]
    expected = (*agent().messages, Message("assistant", "No."), Message("user", "Snow?"))
    assert messages_of([*openai()["messages"], *later]) == expected


def test_results_of_parallel_calls_come_before_the_user_s_words():
    calls = [{"type": "tool_use", "id": name, "name": "f", "input": {}} for name in "ab"]
    results = [{"type": "tool_result", "tool_use_id": name, "content": name} for name in "ab"]
    chat = [QUESTION, {"role": "assistant", "content": calls}, {"role": "user", "content": [*results, text("Go on")]}]
    assert messages_of(chat)[1:] == (
        Message("assistant", "", tool_calls=(ToolCall("f", "{}", "a"), ToolCall("f", "{}", "b"))),
        Message("tool", "a", tool_call_id="a"),
        Message("tool", "b", tool_call_id="b"),
        Message("user", "Go on"),
    )


def test_the_items_of_one_answer_are_one_message():
    items = [
        QUESTION,
        {"type": "reasoning", "summary": [text("Look.", "summary_text")]},
        {"type": "custom_tool_call", "call_id": "a", "name": "sh", "input": "ls"},
        {"type": "message", "role": "assistant", "content": [text("Wait.", "output_text")]},
        {"type": "custom_tool_call_output", "call_id": "a", "output": [text("x", "input_text")]},
    ]
    assert messages_of({"input": items})[1:] == (
        Message("assistant", "Wait.", "Look.", (ToolCall("sh", '{"input":"ls"}', "a"),)),
        Message("tool", "x", tool_call_id="a"),
    )


@pytest.mark.parametrize(("content", "written"), [({"a": 1}, '{"a":1}'), ([1, 2], "[1,2]"), (0, "0"), (None, "")])
def test_a_result_may_be_any_json(content, written):
    assert messages_of([QUESTION, {"role": "tool", "content": content}])[-1] == Message("tool", written)


def test_parts_are_joined_by_newlines_from_the_first_text_on():
    assert messages_of([{"role": "user", "content": [text(""), text("A"), text(""), text("B")]}])[0].content == "A\n\nB"


def test_a_developer_message_keeps_its_role():
    chat = [{"role": "developer", "content": "Answer in Dutch."}, QUESTION]
    expected = (Message("developer", "Answer in Dutch."), Message("user", "Rain?"))
    assert messages_of(chat) == relayed({"messages": chat}).conversation.messages == expected


def test_a_data_set_s_system_column_gives_way_to_the_chat_s_own():
    assert messages_of({"system": "Other", "messages": [SYSTEM, QUESTION]}) == agent().messages[:2]


def test_a_set_s_other_fields_are_no_tools(tmp_path):
    (tmp_path / "p.json").write_text(
        json.dumps([{"question": "A", "type": "reasoning", "tools": "[oops", "instructions": "x"}])
    )
    assert read_prompts(tmp_path / "p.json") == [Prompt("A")]


@pytest.mark.parametrize("role", ["system", "developer"])
def test_the_relay_keeps_a_second_instruction(role):
    second = {"role": role, "content": "In Dutch."}
    expected = (Message("system", "Be brief."), Message(role, "In Dutch."), Message("user", "Rain?"))
    for body in (
        {"messages": [SYSTEM, second, QUESTION]},
        {"system": "Be brief.", "messages": [second, QUESTION]},
        {"instructions": "Be brief.", "input": [second, QUESTION]},
    ):
        assert relayed(body).conversation.messages == expected


def test_the_relay_records_what_a_file_is_refused_for():
    parts = [{"type": "image_url", "image_url": {"url": "x"}}, text("What is \ud83d?")]
    assert relayed({"messages": [{"role": "user", "content": parts}], "tools": "[oops"}).prompt == "What is ??"
    assert relayed({"input": "Hi"}).conversation.messages == (Message("user", "Hi"),)
    begun = relayed({"messages": [QUESTION, {"role": "assistant", "content": "It"}]})
    assert (begun.prompt, begun.after_prompt) == ("Rain?", (Message("assistant", "It"),))
    only_result = relayed({"input": RESPONSES["input"][-1:]})
    assert (only_result.prompt, only_result.history) == ("", agent().messages[-1:])


@pytest.mark.parametrize(
    ("fields", "thinking"),
    [
        ({}, "default"),
        ({"chat_template_kwargs": {"enable_thinking": False}}, "off"),
        ({"chat_template_kwargs": {"enable_thinking": True}}, "on"),
        ({"chat_template_kwargs": {"enable_thinking": True}, "reasoning_effort": "none"}, "off"),
        ({"chat_template_kwargs": {"enable_thinking": [0]}, "think": 1}, "default"),
        ({"think": False}, "off"),
        ({"think": "high"}, "on"),
        ({"reasoning_effort": "low"}, "default"),
        ({"reasoning": {"effort": "none"}}, "off"),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, "on"),
        ({"thinking": {"type": "disabled"}}, "off"),
    ],
)
def test_the_relay_reads_the_thinking_switch(fields, thinking):
    assert relayed({"messages": [QUESTION]} | fields).thinking == thinking


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ([{"role": "user", "content": [{"type": "input_audio"}]}], "part of type 'input_audio'"),
        ([QUESTION | {"images": ["AAAA"]}], "`images`"),
        ({"contents": [{"parts": [{"inlineData": {"data": "AAAA"}}]}]}, "part of type 'inlineData'"),
        ([{"role": "user", "content": [{"type": "tool_result", "content": [{"type": "image"}]}]}], "result.*'image'"),
        ([QUESTION, {"type": "item_reference"}, QUESTION], "item of type 'item_reference'"),
        ([QUESTION, {"content": "A"}], "no `role`"),
        ([QUESTION, {"role": "tool", "tool_call_id": "\ud83d"}], "id isn't valid text"),
        ([{"role": "user", "content": [text(None)]}], "text part with no `text`"),
        ([{"role": "user"}], "no `content`"),
        ([QUESTION, {"role": "assistant", "tool_calls": [{}]}, QUESTION], "no `name`"),
        ([QUESTION, {"from": "function_call", "value": "{"}, QUESTION], "call isn't valid JSON"),
        (openai(tools="[{"), "`tools` isn't valid JSON"),
        (openai(tools=[FUNCTION | {"description": "x" * MAX_PROMPT_CHARACTERS}]), "the limit is 1,000,000"),
        ([{"role": "assistant", "reasoning": "x" * MAX_PROMPT_CHARACTERS}, QUESTION], "the limit is 1,000,000"),
        ([QUESTION] * (MAX_ITEMS + 1), "more than 100,000 messages"),
        ([{"role": "user", "content": ["a"] * MAX_ITEMS}, QUESTION], "more than 100,000 parts"),
        (openai(tools=[FUNCTION] * 10_001), "more than 10,000 tools"),
    ],
)
def test_a_file_is_refused_by_its_cause(tmp_path, record, cause):
    (tmp_path / "c.json").write_text(json.dumps(record))
    with pytest.raises(BadInputError, match=cause):
        read_conversation(tmp_path / "c.json")


def test_an_image_in_the_answer_that_is_dropped_does_no_harm():
    assert messages_of([QUESTION, {"role": "assistant", "content": [{"type": "image"}]}]) == (Message("user", "Rain?"),)


WORDS = st.text(st.characters(codec="utf-8"), max_size=6)
CALLS = st.lists(st.builds(ToolCall, st.just("f"), st.just('{"a": 1}'), WORDS), max_size=2).map(tuple)
MESSAGES = st.one_of(
    st.builds(Message, st.sampled_from(["system", "developer", "user"]), WORDS),
    st.builds(Message, st.just("assistant"), WORDS, WORDS, CALLS),
    st.builds(Message, st.just("tool"), WORDS, tool_call_id=WORDS, name=WORDS),
)


@given(st.lists(MESSAGES, max_size=6))
def test_any_conversation_reads_back_as_it_was_sent(earlier):
    chat = Conversation((*earlier, *agent().messages[1:]), agent().tools)
    assert parse_conversation(json.dumps(chat.as_openai())).conversation == chat
    assert relayed(chat.as_openai()).conversation == chat


@given(st.randoms(use_true_random=False))
def test_a_mangled_chat_is_still_relayed_and_its_file_is_refused_or_gives_text(tmp_path, rng):
    for record, _ in RECORDS.values():
        body = mangled(json.loads(json.dumps(record)), rng)
        "".join(relayed(body).conversation.texts).encode()
        (tmp_path / "c.json").write_text(json.dumps(body))
        with suppress(BadInputError):
            assert read_conversation(tmp_path / "c.json").text.strip()
