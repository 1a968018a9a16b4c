import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.errors import BadInputError
from draftscope.app.settings.messages import Conversation, Message, Tool, ToolCall
from draftscope.app.templates.jinja import JinjaTemplate
from draftscope.app.templates.turn_ends import turn_ends

# Like most real templates, it skips a role that it doesn't know.
TURNS = (
    "{% if tools %}T{{ tools | map(attribute='function') | map(attribute='name') | tojson }}{% endif %}"
    "{% for m in messages if m.role in ('system', 'user', 'assistant', 'tool') %}"
    "[{{ m.role }}:{{ m.content }}"
    "{% for c in m.tool_calls %}{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %}]"
    "{% endfor %}>"
)
CHANNELS = (
    "{% for m in messages %}"
    "{% if '<|channel|>' in m.content %}{{ raise_exception('channels in content') }}{% endif %}"
    "{% if m.thinking and m.content and m.tool_calls %}{{ raise_exception('both') }}{% endif %}"
    "[{{ m.role }}:{{ m.thinking }}/{{ m.content }}{{ m.tool_calls | length or '' }}]{% endfor %}"
)
QUESTION = Message("user", "Q")
CALL = ToolCall("look", '{"city":"Zürich <old>"}', "call1")
TOOLS = (Tool("look"),)
CALLED = (QUESTION, Message("assistant", "", tool_calls=(CALL,)), Message("tool", "R", tool_call_id="call1"))


def render(source, *messages, tools=(), thinking=None, **options):
    return JinjaTemplate("m", source, {"bos_token": "<s>"}, **options).render(Conversation(messages, tools), thinking)


def test_a_developer_message_is_the_system_message_unless_the_template_has_that_role():
    chat = (Message("developer", "Dutch"), QUESTION)
    assert render(TURNS, *chat) == ("[system:Dutch][user:Q]>", None, ())
    assert render(CHANNELS, *chat).text == "[developer:/Dutch][user:/Q]"


def test_a_template_without_a_system_role_gets_it_in_the_first_message():
    refusing = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + TURNS
    for source in (refusing, TURNS.replace("'system', ", "")):
        assert render(source, Message("system", "S"), QUESTION) == ("[user:S\nQ]>", None, ())


def test_an_agent_s_chat_runs_as_sent_with_its_tools():
    sent = 'T["look"][user:Q][assistant:look{"city": "Zürich <old>"}][tool:R]'
    assert render(TURNS, *CALLED, tools=TOOLS) == (sent + ">", None, ())
    longer = render(TURNS, *CALLED, Message("assistant", "A"), QUESTION, tools=TOOLS)
    assert longer.text == sent + "[assistant:A][user:Q]>"


@pytest.mark.parametrize("written", ["{{ c.function.arguments }}", "{{ '' + c.function.arguments }}"])
def test_a_template_that_wants_arguments_as_text_gets_the_model_s_own(written):
    assert CALL.arguments in render(TURNS.replace("{{ c.function.arguments | tojson }}", written), *CALLED).text


def test_arguments_that_aren_t_json_are_named():
    broken = Message("assistant", "", tool_calls=(ToolCall("look", '{"city'),))
    with pytest.raises(BadInputError, match="a call of 'look' aren't valid JSON"):
        render(TURNS, QUESTION, broken, CALLED[-1])


def test_a_model_s_template_for_tools_is_used_only_with_tools():
    texts = [render("{{ 'plain' }}", QUESTION, tools=tools, tool_source=TURNS).text for tools in ((), TOOLS)]
    assert texts == ["plain", 'T["look"][user:Q]>']


def test_a_template_that_takes_only_parts_gets_parts():
    source = "{% for m in messages %}{% for part in m.content %}{{ part.text }}{% endfor %};{% endfor %}"
    assert render(source, Message("system", "S"), QUESTION).text == "S;Q;"


def test_what_a_template_leaves_out_is_named():
    source = "{% for m in messages if m.role != 'tool' %}{{ m.content }}{% endfor %}"
    [note] = render(source, *CALLED, tools=TOOLS).notes
    assert "left out the tools, a tool call and a tool's result." in note
    late = "{% for m in messages if m.role != 'system' %}{{ m.content }}{% endfor %}"
    assert "left out a system message." in render(late, QUESTION, Message("developer", "late")).notes[0]


def test_reasoning_reaches_a_template_with_channels_as_its_thinking():
    answers = [
        Message("assistant", "A", "hmm"),
        Message("assistant", "<|channel|>analysis<|message|>hmm<|end|><|start|>assistant<|channel|>final<|message|>A"),
    ]
    for answer in answers:
        assert render(CHANNELS, QUESTION, answer, QUESTION).text == "[user:/Q][assistant:hmm/A][user:/Q]"
    calling = Message("assistant", "Looking.", "hmm", (CALL,))
    assert render(CHANNELS, QUESTION, calling, CALLED[-1]).text == "[user:/Q][assistant:hmm/1][tool:/R]"


def test_earlier_reasoning_is_kept_where_the_template_can():
    source = "{% for m in messages %}{{ m.reasoning_content if preserve_thinking }}{{ m.content }}{% endfor %}"
    assert render(source, QUESTION, Message("assistant", "A", "hmm"), QUESTION).text == "QhmmAQ"


@pytest.mark.parametrize(
    ("signs", "body", "expected"),
    [
        (
            "[SYSTEM_PROMPT][TOOL_CALLS][ARGS][THINK]",
            "{{ messages[1].content | map(attribute='type') | join }}",
            "thinkingtext",
        ),
        ("[SYSTEM_PROMPT][TOOL_CALLS][ARGS]", "{{ messages[1].content }}", " A "),
        ("List of tools: ", "{{ messages[1].thinking }}", "hmm"),
        ("<|ifm|im_start|>", "{{ messages[4].reasoning_content is string }}", "True"),
        ("dsml_token tool_result", "{{ messages[2].content }}{{ messages[3].content }}", "12"),
        ("You have access to the following functions in JSONSchema format", "{{ messages[1].content }}", "A"),
        ("[source_lang_code][target_lang_code]", "{{ messages[0].content[0].target_lang_code }}", "en-GB"),
        ("<|tool_call>call:", "{{ '<turn|>\n' }}", "<turn|>\n<|turn>model\n"),
    ],
)
def test_each_family_gets_its_own_form(signs, body, expected):
    calls = (ToolCall("a", id="one"), ToolCall("b", id="two"))
    results = (Message("tool", "2", tool_call_id="two"), Message("tool", "1", tool_call_id="one"))
    chat = (QUESTION, Message("assistant", " A ", "hmm", calls), *results, Message("assistant", "B"), QUESTION)
    assert render(f"{{# {signs} #}}{body}", *chat).text == expected


@pytest.mark.parametrize(
    ("source", "asked", "by_default", "thinking"),
    [
        ("{{ 'think' if enable_thinking }}", None, False, False),
        ("{{ 'think' if enable_thinking }}", None, True, True),
        ("{{ 'think' if enable_thinking }}", False, True, False),
        ("{{ 'quiet' if enable_thinking is false }}", None, False, True),
        ("{{ 'no switch' }}", True, True, None),
        ("{{ 'always <think>\n' }}", False, False, True),
    ],
)
def test_a_prompt_says_whether_it_has_the_model_think(source, asked, by_default, thinking):
    assert render(source, QUESTION, thinking=asked, thinks_by_default=by_default).thinking is thinking


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ ('<' | safe) + '\"&' }}", '<"&'),
        ("{{ 'a' + missing }}{% for k, v in missing.properties.items() %}x{% endfor %}", "a"),
        ("{{ messages | selectattr('role', 'eq', 'tool') | length }}", "0"),
        ("{% set n = namespace(dict(a=1), self=2) %}{% set n.a = n.a + n.self %}{{ n.a }}", "3"),
        ("{% generation %}{{ bos_token }}{% endgeneration %}", "<s>"),
        ("{{ messages.pop().content }}{{ messages | length }}", "Q0"),
        ("{{ {'b': 'é', 'a': 1} | tojson }}", '{"b": "é", "a": 1}'),
    ],
)
def test_templates_that_were_written_for_other_engines_render(source, expected):
    assert render(source, QUESTION).text == expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ raise_exception('no way') }}", "refuses this prompt: no way"),
        ("{% if %}", "refuses this prompt"),
        ("{{ messages.__class__.__subclasses__() }}", "unsafe"),
        ("{{ namespace(__html__=range) }}", "unsafe"),
        ("{% set kept = namespace() %}{% set kept.__html__ = range %}", "unsafe"),
        ("mistral-v7-tekken", "only the text 'mistral-v7-tekken'"),
    ],
)
def test_a_template_that_fails_is_named_with_its_cause(source, cause):
    with pytest.raises(BadInputError, match=f"template of m .*{cause}"):
        render(source, QUESTION)


@given(
    st.lists(st.tuples(st.sampled_from(["system", "developer", "user", "assistant", "tool"]), st.text()), max_size=6)
)
def test_every_message_reaches_the_prompt_as_text_and_in_order(turns):
    rendered = render(TURNS, *(Message(*turn) for turn in turns))
    expected = "".join(f"[{role.replace('developer', 'system')}:{text}]" for role, text in turns)
    assert rendered == (expected + ">", rendered.thinking, ())


def test_a_channel_s_end_isn_t_the_turn_s():
    assert turn_ends("<|user|>{{ x }}<|end|>") == {"<|end|>"}
    assert turn_ends("<|channel|>{{ x }}<|end|><|return|><|call|>") == {"<|return|>", "<|call|>"}
