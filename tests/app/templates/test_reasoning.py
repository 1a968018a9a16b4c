import pytest
from hypothesis import given
from hypothesis import strategies as st

from draftscope.app.settings.messages import Message, ToolCall
from draftscope.app.templates.reasoning import open_thought, split_reply

SPECIAL = ("<|stop|>", "<|message_model|>", "<|content_text|>", "<|end_message|>")
FORMS = [
    "<think>\n{}\n</think>\n\n{}<|stop|>",
    "<seed:think>{}</seed:think>{}",
    "[THINK]{}[/THINK]{}",
    "<|channel>thought\n{}<channel|>{}<|stop|>",
    "<|message_model|><|content_thinking|>{}<|end_message|><|message_model|><|content_text|>{}<|end_message|>",
    "<|open|>think<|sep|>{}<|close|>think<|sep|><|open|>response<|sep|>{}<|close|>response<|sep|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    " to=self<|message|>{}<|eom|><|start|>assistant to=user<|message|>{}<|eot|>",
]
WORDS = st.text("ab \n{}=<é", min_size=1).map(str.strip).filter(bool)


@pytest.mark.parametrize("form", FORMS)
@given(reasoning=WORDS, answer=WORDS)
def test_reasoning_is_parted_from_the_answer(form, reasoning, answer):
    assert split_reply(form.format(reasoning, answer), SPECIAL) == Message("assistant", answer, reasoning)


@pytest.mark.parametrize("text", ["<think>cut off", "<|channel|>analysis<|message|>cut off"])
def test_a_reply_that_ends_in_its_reasoning_has_no_answer(text):
    assert split_reply(text) == Message("assistant", "", "cut off")


def test_a_call_on_a_channel_is_a_call():
    text = (
        "<|channel|>analysis<|message|>hmm<|end|><|start|>assistant"
        '<|channel|>commentary to=functions.look <|constrain|>json<|message|>{"a":1}<|call|>'
    )
    assert split_reply(text) == Message("assistant", "", "hmm", (ToolCall("look", '{"a":1}'),))


@pytest.mark.parametrize(
    "text", ["", "Plain.", "Qwen writes <think> and </think>.", "<thinking>Asked for</thinking>Yes"]
)
def test_an_answer_may_speak_of_marks(text):
    assert split_reply(text) is None


@given(st.lists(st.sampled_from([*"".join(FORMS).replace(">", ">\0").split("\0"), "x"])).map("".join))
def test_any_jumble_of_marks_gives_no_more_than_it_holds(text):
    reply = split_reply(text, SPECIAL)
    assert reply is None or sum(map(len, reply.texts)) <= len(text)


def test_only_a_mark_at_the_prompt_s_end_opens_a_thought():
    assert [open_thought(text) for text in ("a<think>\n", "a<think></think>", "<think> a")] == ["<think>\n", "", ""]
