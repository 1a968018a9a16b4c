import json
import shutil

import pytest
from msgspec.structs import replace
from transformers import AutoTokenizer

from draftscope.app.decoding.model import NO_TEMPLATE_NOTE
from draftscope.app.settings.messages import Message, Tool, ToolCall
from tests import tiny

TEMPLATE = (
    "{{ 'T' + tools[0].function.name if tools }}{% for m in messages %}{{ m.role[0] | upper }}{{ m.content }}"
    "{{ m.tool_calls[0].function.name if m.tool_calls }}{% endfor %}A"
)


@pytest.fixture
def with_template(pair, tmp_path):
    def settings(template):
        folder = shutil.copytree(pair.target, tmp_path / "chat")
        (folder / "chat_template.jinja").write_text(template)
        return replace(pair, target=str(folder), drafter="none", prompt="q", max_new_tokens=2)

    return settings


def prompt_of(trace):
    return trace.text_of(trace.header.prompt_ids)


def test_an_agent_s_chat_reaches_the_model_whole(engine, with_template):
    turns = (Message("assistant", "", tool_calls=(ToolCall("look"),)), Message("tool", "found"))
    settings = replace(with_template(TEMPLATE), after_prompt=turns, tools=(Tool("look"),))
    trace = tiny.run(engine, replace(settings, history=(Message("developer", "dutch"),)))
    assert (prompt_of(trace), trace.header.target.notes) == ("TlookSdutchUqAlookTfoundA", ())


@pytest.mark.parametrize("role", ["system", "developer"])
def test_the_system_setting_replaces_a_conversation_s_own(engine, with_template, role):
    trace = tiny.run(engine, replace(with_template(TEMPLATE), system="new", history=(Message(role, "old"),)))
    assert prompt_of(trace) == "SnewUqA"
    assert "replaced the conversation's own" in trace.header.target.notes[0]


def test_a_run_says_whether_thinking_is_on(engine, with_template):
    settings = with_template(TEMPLATE + "{{ 'think' if enable_thinking }}")
    runs = [tiny.run(engine, replace(settings, thinking=value)).header for value in ("default", "on", "off")]
    assert [(run.thinking, run.target.notes) for run in runs] == [(False, ()), (True, ()), (False, ())]


@pytest.mark.parametrize(
    ("values", "note"),
    [
        ({"top_p": 0.9}, "greedy, so top-p had no effect"),
        ({"top_k": 5, "min_p": 0.1, "seed": 3}, "greedy, so top-k, min-p and seed had no effect"),
        ({"thinking": "on"}, "Thinking wasn't switched on, since the chat template has no switch for it"),
        ({"thinking": "off", "raw": True}, "Thinking wasn't switched off, since the run has no chat template"),
    ],
)
def test_a_setting_without_effect_is_named(engine, with_template, values, note):
    [said] = tiny.run(engine, replace(with_template(TEMPLATE), **values)).header.target.notes
    assert note in said


def test_settings_that_take_effect_need_no_note(engine, with_template):
    settings = replace(with_template(TEMPLATE), temperature=1.0, top_p=0.9, seed=2, repetition_penalty=1.2)
    assert tiny.run(engine, settings).header.target.notes == ()


def test_a_model_without_a_template_says_so_unless_the_run_is_raw(engine, with_template):
    settings = with_template("")
    notes = [tiny.run(engine, replace(settings, raw=raw)).header.target.notes for raw in (False, True)]
    assert notes == [(NO_TEMPLATE_NOTE,), ()]


@pytest.mark.parametrize("loads", [1, 2])  # the second comes from the tokenizer cache
def test_a_run_stops_at_the_template_s_end_of_turn_that_the_config_leaves_out(engine, with_template, tmp_path, loads):
    settings = replace(with_template(TEMPLATE + "{# <|im_end|> #}"), max_new_tokens=20)
    unstopped = tiny.run(engine, settings).tokens
    end = next(token for token in unstopped[2:] if tiny.LETTERS[token] not in "UqA")
    folder = shutil.copytree(settings.target, tmp_path / "chatml")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"]["<|im_end|>"] = tokenizer["model"]["vocab"].pop(tiny.LETTERS[end])
    tokenizer["added_tokens"].append(tokenizer["added_tokens"][0] | {"id": end, "content": "<|im_end|>"})
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert AutoTokenizer.from_pretrained(folder).eos_token_id != end
    for _ in range(loads):
        trace = tiny.run(type(engine)(), replace(settings, target=str(folder)))
    assert (trace.tokens, trace.end.stop) == (unstopped[: unstopped.index(end) + 1], "eos")
