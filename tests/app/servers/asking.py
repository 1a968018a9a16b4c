"""Runs on a fake server, and what it was asked."""

from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.servers.runs import server_run
from draftscope.app.settings.messages import Message, Tool, ToolCall
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.trace import Trace

AGENT = {
    "history": (Message("developer", "Answer in Dutch."),),
    "tools": (Tool("weather", "Tells it", '{"type": "object"}'),),
    "after_prompt": (
        Message("assistant", "", "I should look.", (ToolCall("weather", '{"city": "Oslo"}', "c1"),)),
        Message("tool", "Rain", tool_call_id="c1"),
    ),
}


def run(server, listener=lambda progress: None, **settings):
    events = server_run(Request(Settings(server=server.url, prompt="Hi", **settings)), Monitor(listener))
    return parse(encode(Trace.of(events)).decode(), "trace")


def sent_to(server, path):
    return [body for asked, _, body in server.requests if asked == path]


def notes_of(trace):
    return " ".join(trace.header.target.notes)
