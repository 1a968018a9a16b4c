import json

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from draftscope.app.errors import BadInputError
from draftscope.app.settings.messages import Conversation, Message, Tool, ToolCall
from draftscope.app.templates.ollama import OllamaTemplate, WithOpening

TURNS = "{{ range .Messages }}[{{ .Role }}:{{ .Content }}]{{ end }}"
ONE_EXCHANGE = "{{ if .System }}S:{{ .System }} {{ end }}U:{{ .Prompt }} A:{{ .Response }}<end>"
WITH_TOOLS = """
{{- range .Tools }}{{ . }}
{{ range $name, $each := .Function.Parameters.Properties }}{{ $name }}: {{ toTypeScriptType $each }}; {{ end }}
{{- end }}
{{- range .Messages }}[{{ .ToolName }}:{{ .Content }}
{{- range .ToolCalls }}{{ .Function.Name }}{{ .Function.Arguments }}{{ end }}]
{{- end }}"""
THINKING = (
    "{{ range .Messages }}{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}{{ end }}"
    "{{ if and .IsThinkSet (not .Think) }}/no_think{{ end }}"
)


def chat(*turns, tools=()):
    return Conversation(tuple(Message(*turn.split(":")) if isinstance(turn, str) else turn for turn in turns), tools)


def rendered(source, conversation, thinking=None):
    return OllamaTemplate("wren:latest", source).render(conversation, thinking)


def test_neighbours_of_one_role_are_joined_and_a_developer_is_the_system():
    conversation = chat("developer:Dutch", "user:a", "user:b", "assistant:c", "system:brief", "user:d")
    assert rendered("{{ .System }}" + TURNS, conversation) == (
        "Dutch\n\nbrief[system:Dutch][user:a\n\nb][assistant:c][system:brief][user:d]",
        None,
        (),
    )


def test_a_template_of_one_exchange_runs_for_each_and_ends_at_the_last_response():
    conversation = chat("system:s", "user:a", "assistant:b", "user:c")
    assert rendered(ONE_EXCHANGE, conversation).text == "S:s U:a A:b<end>U:c A:"
    assert rendered("{{ .System }}({{ .Prompt }})", conversation).text == "s(a)b(c)"
    assert rendered("{{ if .Prompt }}{{ .Prompt }}>{{ .Response }}.{{ end }}.", chat("user:a")).text == "a>"


def agent_chat(parameters, arguments='{"to": "<b>", "days": 2}'):
    call = Message("assistant", "", tool_calls=(ToolCall("go", arguments, "c1"),))
    tools = (Tool("go", "Goes.", json.dumps(parameters)),)
    return chat("user:a", call, Message("tool", "done", tool_call_id="c1"), tools=tools)


def test_tools_calls_and_results_are_written_as_ollama_writes_them():
    properties = {"to": {"description": "Where", "type": ["string", "null"], "default": 1}, "days": {"type": "integer"}}
    assert rendered(WITH_TOOLS, agent_chat({"properties": properties, "required": ["to"], "type": "object"})) == (
        '{"type":"function","function":{"name":"go","description":"Goes.","parameters":{"type":"object",'
        '"required":["to"],"properties":{"days":{"type":"integer"},'
        '"to":{"type":["string","null"],"description":"Where"}}}}}\n'
        'days: number; to: string | null; [:a][:go{"days":2,"to":"\\u003cb\\u003e"}][go:done]',
        None,
        (),
    )


def test_what_a_template_has_no_place_for_is_noted():
    [note] = rendered(ONE_EXCHANGE, agent_chat({})).notes
    assert all(part in note for part in ("the tools", "a tool call", "a tool's result"))


def test_a_model_that_can_think_does_unless_told_not_to():
    results = [rendered(THINKING, chat("user:a"), asked)[:2] for asked in (None, True, False)]
    assert results == [("a", True), ("a", True), ("a/no_think", False)]


def test_a_chat_opens_with_the_model_s_system_message_unless_it_has_its_own():
    template = WithOpening(OllamaTemplate("wren", TURNS), "own", chat("user:q", "assistant:r").messages)
    assert template.render(chat("user:a"), None).text == "[system:own][user:q][assistant:r][user:a]"
    assert template.render(chat("system:s", "user:a"), None).text == "[user:q][assistant:r][system:s][user:a]"


def test_a_refusal_names_the_model_and_the_cause():
    with pytest.raises(BadInputError, match=r"wren:latest can't be applied: it uses `template`.*--server"):
        rendered('{{ template "a" }}', chat("user:a"))
    with pytest.raises(BadInputError, match="arguments of a call of go aren't a JSON object"):
        rendered(WITH_TOOLS, agent_chat({}, "[1"))


KEYS = st.sampled_from(["type", "properties", "anyOf", "items", "enum", "required", "description", "$defs"])
SCHEMAS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@seed(0)
@given(SCHEMAS)
def test_any_schema_and_any_arguments_are_written(schema):
    conversation = agent_chat({"properties": {"a": schema}, "items": schema}, json.dumps({"a": schema}))
    assert rendered(WITH_TOOLS, conversation).text.endswith("[go:done]")
