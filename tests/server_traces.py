"""A stored trace for each kind of reply that a server gives. Chunks arrive a tenth of a second apart."""

import json

from draftscope.app.servers import sse
from draftscope.app.servers.chunks import parse_chunk
from draftscope.app.servers.recognition import Identity
from draftscope.app.servers.recorder import ReplyRecorder, Subject
from draftscope.app.servers.registry import GENERIC, SERVERS
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.file import encode, parse
from draftscope.app.trace.trace import Trace
from tests.app.servers import fake

USAGE = {"stream_options": {"include_usage": True, "continuous_usage_stats": True}}
VLLM_TOTALS = {"num_draft_tokens": 6, "num_accepted_draft_tokens": 3}


def stored(events):
    return parse(encode(Trace.of(events)).decode(), "trace")


def traced(events, kind=GENERIC, streamed=True, unset=(), **settings):
    settings = Settings(prompt="Why is the sky blue?", server="http://localhost:8080", **settings)
    recorder = ReplyRecorder(Subject(settings, Identity(kind), streamed=streamed, unset=unset))
    stream, arrived = [], 0.0
    for event in events:
        if event != fake.DONE:
            if parse_chunk(sse.payload(event), 0).text:
                arrived += 0.1
            stream += recorder.feed(parse_chunk(sse.payload(event), arrived))
    return stored([*stream, *recorder.finish()])


def arriving(chunks, tokens=None, finish="length", kind=GENERIC, **settings):
    """The trace of chunks with their arrival times. The usage at the end counts `tokens`."""
    settings = Settings(prompt="Why is the sky blue?", server="http://localhost:8080", **settings)
    recorder = ReplyRecorder(Subject(settings, Identity(kind)))
    ending = fake.delta(finish=finish) | ({"usage": {"completion_tokens": tokens}} if tokens else {})
    stream = []
    for arrived, chunk in [*chunks, (chunks[-1][0] if chunks else 0, ending)]:
        stream += recorder.feed(parse_chunk(json.dumps(chunk).encode(), arrived))
    return stored([*stream, *recorder.finish()])


def word_by_word(times):
    return arriving([(time, fake.delta(f" w{index}")) for index, time in enumerate(times)], tokens=len(times))


def inferred():
    sizes = [1, 4, 1, 3, 4, 2, 1, 4, 4, 1, 2, 3]
    return word_by_word([0.08 * number for number, size in enumerate(sizes, 1) for _ in range(size)])


def vllm_with_totals():
    chunks = fake.vllm_reply({"return_token_ids": True, "logprobs": True})[:-1]
    last = {"choices": [], "usage": {"completion_tokens": 7}, "metrics": {"speculative_decoding": VLLM_TOTALS}}
    return traced([*chunks, fake.event(last)], SERVERS["vLLM"])


KINDS = {
    "rounds": lambda: traced(fake.recorded("model-chat")),
    "merged rounds": lambda: traced(fake.recorded("model-native")),
    "not streamed": lambda: traced([fake.event(fake.llama_whole())], streamed=False),
    "text alone": lambda: traced([fake.event(fake.whole_reply())], streamed=False),
    "ids and totals": vllm_with_totals,
    "counted chunks": lambda: traced(fake.sglang_reply(USAGE), SERVERS["SGLang"]),
    "counted at the end": lambda: traced(fake.chunked_reply(USAGE)),
    "a chunk a token": lambda: traced(fake.chunked_reply(USAGE, [[f" t{number}"] for number in range(9)])),
    "inferred": inferred,
    "uncounted": lambda: traced(fake.chunked_reply({})),
}
