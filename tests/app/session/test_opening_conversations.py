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
