"""Streams in the shapes of each API, and what a run, a relay and a recorder make of them."""

import json

from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.servers import sse
from draftscope.app.servers.chunks import parse_chunk
from draftscope.app.servers.recognition import Identity
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.servers.runs import server_run
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.trace import Trace
from tests.app.servers.fake import DONE, event


def chat(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def call(index, name=None, arguments=None, call_id=None):
    function = {"name": name, "arguments": arguments}
    return chat(tool_calls=[{"index": index, "id": call_id, "function": function}])


def named(kind, **fields):
    """An event of /v1/messages or /v1/responses."""
    return f"event: {kind}\n".encode() + event({"type": kind} | fields)


def note(text):
    return b"data: " + json.dumps({"choices": [{"delta": {"reasoning_content": text}}]}).encode() + b"\n\n"


def loading_notes(size=5):
    """Written from llama-swap's source. It cuts each line into pieces, and older builds sent lines whole."""
    lines = [
        "━━━━━\n",
        "llama-swap loading model: m\n",
        "..",
        "\nQueue position: #2 ",
        "\nDone! (9.00s)\n",
        "━━━━━\n",
        " \n",
    ]
    return [note(line[start : start + size]) for line in lines for start in range(0, len(line), size)]


def recorded_from(events, streamed=True):
    """The stored trace of events that arrive a second apart."""
    recorder = ReplyRecorder(Subject(Settings(prompt="Hi"), Identity(), streamed=streamed))
    stream = []
    for arrived, each in enumerate(events, 1):
        if each != DONE:
            stream += recorder.feed(parse_chunk(sse.payload(each), arrived))
    return parse(encode(Trace.of([*stream, *recorder.finish()])).decode(), "trace")


def run_events(url):
    return server_run(Request(Settings(server=url, prompt="Hi")), Monitor())
