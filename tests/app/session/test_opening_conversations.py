import json
import zipfile

import pytest
from msgspec.structs import replace

from draftscope.app.settings.messages import Message, Tool, ToolCall
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.file import save_trace
from draftscope.app.trace.trace import Trace


def test_a_trace_opens_as_its_conversation(session, recording, tmp_path):
    call = Message("assistant", "", tool_calls=(ToolCall("weather", "{}", "c1"),))
    after_prompt = (call, Message("tool", "Dry", tool_call_id="c1"))
    settings = Settings(system="Be brief.", prompt="Rain?", after_prompt=after_prompt, tools=(Tool("weather"),))
    sky = recording("sky")
    save_trace(Trace.of([replace(sky.header, settings=settings), *sky.events[1:]]), tmp_path / "run.jsonl")
    session.open_conversation(tmp_path / "run.jsonl")
    assert session.setup.chosen.conversation == settings.conversation


def test_a_raw_trace_stays_raw_and_a_chat_does_not(session, recording, tmp_path):
    sky = recording("sky")
    settings = Settings(prompt="Once", raw=True, thinking="off")
    save_trace(Trace.of([replace(sky.header, settings=settings), *sky.events[1:]]), tmp_path / "run.jsonl")
    session.open_conversation(tmp_path / "run.jsonl")
    assert (session.setup.chosen.raw, session.setup.chosen.thinking) == (True, "off")
    assert session.setup.take_pasted('[{"role": "user", "content": "Hi"}]')
    assert not session.setup.chosen.raw


@pytest.mark.parametrize("name", ["chat.jsonl", "export.zip"])
def test_a_dropped_chat_is_no_trace_or_lesson(session, tmp_path, name):
    chat = json.dumps({"messages": [{"role": "user", "content": "Name a tree."}]})
    (tmp_path / "chat.jsonl").write_text(chat)
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("conversations.json", chat)
    session.open_dropped(tmp_path / name)
    assert (session.setup.chosen.prompt, session.notices.current) == ("Name a tree.", None)
