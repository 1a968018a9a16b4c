import pytest
from msgspec.structs import replace

from draftscope.app.session.chat import conversation, reply_of
from draftscope.app.settings.messages import Message, Tool, ToolCall
from draftscope.app.settings.prompts import Prompt
from draftscope.app.trace.events import Pieces
from draftscope.app.trace.trace import Trace
from tests.sessions import finish, message, run

TURNS = (Message("assistant", "", tool_calls=(ToolCall("look"),)), Message("tool", "found"))
TOOLS = (Tool("look"),)


@pytest.fixture
def short(pair):
    return replace(pair, max_new_tokens=4)


def respelled(trace, prompt_end, output, special=()):
    """The trace as if its prompt had ended, and its output had been written, in these pieces."""
    trace = Trace.of(trace.events)
    trace.header = replace(trace.header, prompt_ids=[100])
    pieces = dict(enumerate([prompt_end, *output], 100))
    trace.append(Pieces(pieces, tuple(token for token, piece in pieces.items() if piece in special)))
    trace.tokens = list(pieces)[1:]
    return trace


def test_reasoning_doesn_t_go_back_in_as_the_answer(session, short):
    trace = run(session, short)
    marks = ["<|channel|>", "<|message|>", "<|end|>", "<|start|>", "<|return|>"]
    channel, text, end, start, stop = marks
    harmony = [channel, "analysis", text, "Hmm.", end, start, "assistant", channel, "final", text, "Oak.", stop]
    expected = Message("assistant", "Oak.", "Hmm.")
    assert conversation(respelled(trace, "assistant", harmony, marks))[-1] == expected
    assert reply_of(respelled(trace, "<think>\n", ["Hmm.", "</think>", "\n\nOak.", stop], marks)) == expected
    assert reply_of(trace) == Message("assistant", trace.text)
    trace.end = replace(trace.end, reply=expected)
    assert reply_of(trace) == expected


def again(session, action, **values):
    session.setup.set(prompt="more", **values)
    getattr(session.runner, action)()
    return finish(session).header.settings


@pytest.mark.parametrize("action", ["reply", "regenerate"])
def test_a_changed_or_emptied_system_message_takes_effect(session, short, action):
    run(session, replace(short, system="old"))
    assert [again(session, action, system=system).system for system in ("old", "new", "")] == ["old", "new", ""]


@pytest.mark.parametrize("action", ["reply", "regenerate"])
def test_an_empty_field_leaves_an_opened_chat_its_system_message(session, short, action):
    session.setup.replace_all(short)
    session.runner.start(replace(short, system="theirs"))
    finish(session)
    assert [again(session, action).system for _ in range(2)] == ["theirs", "theirs"]


def test_a_reply_keeps_the_tools_and_their_results(session, short):
    session.setup.replace_all(short)
    session.setup.take_conversation(Prompt("ask", after_prompt=TURNS, tools=TOOLS))
    session.run()
    first = finish(session)
    assert again(session, "regenerate").conversation == first.header.settings.conversation
    second = again(session, "reply")
    assert second.history == (Message("user", "ask"), *TURNS, Message("assistant", first.text))
    assert (second.prompt, second.after_prompt, second.tools) == ("more", (), TOOLS)
    assert (session.playback.trace.header.chat.turn, session.setup.has_chat) == (2, False)


def test_sampling_that_a_greedy_run_hides_is_kept_but_not_run(session, short):
    assert run(session, replace(short, raw=True, top_p=0.5)).header.settings.top_p == 1
    assert (session.setup.chosen.top_p, message(session)) == (0.5, "")
