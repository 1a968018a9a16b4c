import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from draftscope.app.errors import BadInputError
from draftscope.app.settings.messages import Message, Tool, ToolCall
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.conversation import conversation_at
from draftscope.app.trace.file import load_header
from draftscope.app.tuning.prompts import prompts_at
from tests.compatibility.releases import in_every_release, label
from tests.traces import opening

SERVER = "http://localhost:1"
QUESTION = Message("user", "Rain?")
AGENT = Settings(
    server=SERVER,
    system="Be brief.",
    history=(Message("user", "Hi"), Message("assistant", "Hello", "Greet.")),
    prompt="Rain?",
    after_prompt=(
        Message("assistant", "", tool_calls=(ToolCall("weather", "{}", "c1"),)),
        Message("tool", "Dry", tool_call_id="c1"),
    ),
    tools=(Tool("weather"),),
)


@pytest.fixture
def saved(tmp_path):
    def saved(settings, encoding="utf-8", **fields):
        header = replace(opening().header, settings=settings, **fields)
        (tmp_path / "run.jsonl").write_text(msgspec.json.encode(header).decode() + "\n{damaged", encoding)
        return tmp_path / "run.jsonl"

    return saved


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_trace_is_its_whole_conversation(saved, encoding):
    path = saved(AGENT, encoding)
    [tuned] = prompts_at(path)
    assert conversation_at(path).conversation == tuned.conversation == AGENT.conversation


def test_a_folder_of_traces_keeps_whole_conversations(saved):
    assert [prompt.conversation for prompt in prompts_at(saved(AGENT).parent)] == [AGENT.conversation]


@pytest.mark.parametrize("path", in_every_release("traces/*.jsonl"), ids=label)
def test_a_trace_of_any_release_is_a_conversation(path):
    then = json.loads(path.read_bytes().splitlines()[0])["settings"]
    now = conversation_at(path).applied_to(Settings())
    assert (now.prompt, now.raw) == (then["prompt"], then["raw"])
    assert now.conversation == load_header(path).settings.conversation


def test_a_trace_brings_its_thinking_unless_the_user_chose(saved):
    prompt = conversation_at(saved(replace(AGENT, thinking="off", temperature=1)))
    assert (prompt.applied_to(Settings()).thinking, prompt.applied_to(Settings()).temperature) == ("off", 0)
    assert prompt.applied_to(Settings(thinking="on")).thinking == "on"


def test_an_answer_that_the_client_began_is_dropped(saved):
    begun = replace(AGENT, after_prompt=(*AGENT.after_prompt, Message("assistant", "It")))
    assert conversation_at(saved(begun)).conversation == AGENT.conversation


def test_a_shared_trace_says_what_it_lacks(saved, caplog):
    assert conversation_at(saved(Settings(prompt="Rain?"), withheld=1)).text == "Rain?"
    assert "without its system message" in caplog.text


@pytest.mark.parametrize(("prompt", "version", "cause"), [("", 3, "prompt is empty"), ("Hi", 99, "newer version")])
def test_a_trace_is_refused_by_its_cause(saved, prompt, version, cause):
    with pytest.raises(BadInputError, match=cause):
        conversation_at(saved(Settings(prompt=prompt), version=version))


def test_a_chat_about_a_trace_is_no_trace(tmp_path):
    said = '{"format": "draftscope-trace"}'
    (tmp_path / "chat.json").write_text(json.dumps([{"role": "user", "content": said}]))
    assert conversation_at(tmp_path / "chat.json").text == said


def old_chat(saved, prompt, *history, **settings):
    path = saved(Settings(server=SERVER, prompt=prompt, history=history, **settings), version=2)
    return load_header(path).settings.conversation.messages


@pytest.mark.parametrize("role", ["system", "developer"])
def test_an_old_trace_keeps_both_instructions(saved, role):
    second = Message(role, "In Dutch.")
    assert old_chat(saved, "Rain?", second, system="Be brief.") == (Message("system", "Be brief."), second, QUESTION)


@pytest.mark.parametrize(
    "answers", [['I look.weather{"at": {"x": 1}}time{}'], ["I look.", 'weather{"at": {"x": 1}}', "time{}"]]
)
def test_an_old_trace_gets_back_its_calls_and_the_result_that_was_its_prompt(saved, answers):
    calls = (ToolCall("weather", '{"at": {"x": 1}}', "call00001"), ToolCall("time", "{}", "call00002"))
    history = [QUESTION, *(Message("assistant", text) for text in answers), Message("tool", "Dry")]
    expected = (
        QUESTION,
        Message("assistant", "I look.", tool_calls=calls),
        Message("tool", "Dry", tool_call_id="call00001"),
        Message("tool", "Noon", tool_call_id="call00002"),
    )
    assert old_chat(saved, "Noon", *history) == expected
    later = (Message("assistant", "No."), Message("user", "Snow?"))
    assert old_chat(saved, "Snow?", *history, Message("tool", "Noon"), later[0]) == (*expected, *later)


@pytest.mark.parametrize("answer", ["Use struct{}", "End with \\end{}", 'Send {"a": 1}', 'f{"a": 1} is it', 'f{"a"}'])
def test_an_old_answer_that_only_resembles_a_call_stays(saved, answer):
    history = (QUESTION, Message("assistant", answer))
    assert old_chat(saved, "Why?", *history) == (*history, Message("user", "Why?"))


ROLES = st.sampled_from(["system", "user", "assistant", "tool"])
TEXTS = st.lists(st.sampled_from(["f", "{}", '{"a":', "1}", " ", "."]), max_size=5).map("".join)


@given(st.lists(st.builds(Message, ROLES, TEXTS), max_size=5))
def test_an_old_chat_loses_no_text(saved, history):
    now = old_chat(saved, "Why?", *history)
    then = "".join(message.content for message in history)
    assert "".join(text for message in now for text in message.texts).replace("\n", "") == f"{then}Why?"
