"""A server on a loopback port that answers as the test tells it to."""

import json
import select
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

STREAMS = Path(__file__).with_name("streams")  # recorded by scripts/check_llama_server.py --record
HANG_UP, STALL = object(), object()
DONE = b"data: [DONE]\n\n"


def recorded(name):
    return [event + b"\n\n" for event in (STREAMS / f"{name}.sse").read_bytes().split(b"\n\n") if event]


def event(chunk):
    return b"data: " + json.dumps(chunk, ensure_ascii=False, separators=(",", ":")).encode() + b"\n\n"


def parsed(events):
    return [json.loads(each[6:]) for each in events if each != DONE]


def delta(text=None, finish=None, **more):
    return {"choices": [{"index": 0, "delta": {"content": text} if text else {}, "finish_reason": finish} | more]}


def as_llama(events):
    """Like the real server, it sends running totals only to those who ask."""

    def answer(body):
        if body.get("timings_per_token"):
            return events
        *running, last = parsed(events)
        return [*(event({key: each[key] for key in each if key != "timings"}) for each in running), event(last), DONE]

    return answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body, fake = json.loads(data or "null"), self.server.fake
        fake.requests.append((self.path, self.headers, body))
        answer = fake.routes.get(self.path.partition("?")[0], (404, {"error": "no such path"}))
        answer = answer(body) if callable(answer) else answer
        if isinstance(answer, list):
            return self._stream(answer)
        status, content, *headers = answer if isinstance(answer, tuple) else (200, answer)
        text = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(content, bytes) else "application/json")
        for header in [("Content-Length", len(text)), *headers]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text)
        return None

    do_POST = do_GET

    def _stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.close_connection = True
        for each in events:
            if each is STALL and select.select([self.connection], [], [], 20)[0]:
                self.server.fake.abandoned.set()
            if each in (HANG_UP, STALL):
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(each), each))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 32

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class FakeServer:
    def __init__(self):
        self.routes, self.requests, self.abandoned = {}, [], threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def serves(self, chat, owner="someone"):
        self.routes |= {"/v1/models": {"data": [{"id": "m", "owned_by": owner}]}, "/v1/chat/completions": chat}

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def vllm_reply(body):
    """Written from vLLM's source: a first token, then passes that draft 3, 0 and 3, and accept 2, 0 and 1."""
    passes, told = [["A"], [" b", " c", " d"], [" e"], [" f", " g"]], body.get("return_token_ids")
    opening = {"choices": [{"index": 0, "delta": {"role": "assistant"}}], "prompt_token_ids": [7, 8] if told else None}
    chunks = [opening]
    for tokens in passes:
        logprobs = (
            {"content": [{"token": token, "logprob": -0.1} for token in tokens]} if body.get("logprobs") else None
        )
        ids = [ord(token[-1]) for token in tokens] if told else None
        chunks.append(
            delta("".join(tokens), "length" if tokens is passes[-1] else None, logprobs=logprobs, token_ids=ids)
        )
    if body.get("stream_options", {}).get("include_usage"):
        steps = {"per_step_drafted": [3, 3], "per_step_accepted": [2, 1]}
        chunks.append({"choices": [], "usage": {"completion_tokens": 7}, "metrics": {"speculative_decoding": steps}})
    return [*map(event, chunks), DONE]


PASSES = [["The"], *([f" w{number}{letter}" for letter in "abcd"] for number in range(10))]  # 41 tokens


def whole_reply(finish="length", **more):
    message = {"role": "assistant", "content": "The sky is blue because air scatters blue light most."}
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish}]} | more


def llama_whole(finish="length"):
    timings = {"predicted_n": 48, "predicted_ms": 2000, "prompt_ms": 300, "draft_n": 40, "draft_n_accepted": 36}
    return whole_reply(finish, usage={"completion_tokens": 48}, timings=timings)


def chunked_reply(body, passes=PASSES, counts_as_it_goes=False):
    """A chunk for each pass, and usage for those who ask."""
    options, chunks, count = body.get("stream_options") or {}, [], 0
    for tokens in passes:
        count += len(tokens)
        running = counts_as_it_goes and options.get("continuous_usage_stats")
        chunks.append(delta("".join(tokens)) | ({"usage": {"completion_tokens": count}} if running else {}))
    chunks.append(delta(finish="length"))
    if options.get("include_usage"):
        chunks.append({"choices": [], "usage": {"completion_tokens": count}})
    return [*map(event, chunks), DONE]


def sglang_reply(body):
    """Written from SGLang's source, with what it refuses."""
    if body.get("return_token_ids") or body.get("top_k") == 0:
        return 400, {"error": "refused"}
    return chunked_reply(body, counts_as_it_goes=True)


def speculating_sglang(body):
    """What a request asks for beyond OpenAI's API comes in a chunk of its own, before the usage."""
    events = sglang_reply(body)
    counts = {"spec_num_correct_drafts": 30, "spec_num_proposed_drafts": 40, "spec_verify_ct": 10}
    offered = {"spec_tokens_details": counts, "cached_tokens_details": {"device": 3}}
    if asked := {name: value for name, value in offered.items() if body.get(f"return_{name}")}:
        events.insert(len(PASSES) + 1, event({"choices": [], "sglext": asked}))
    return events


LM_STUDIO_STATS = {"total_draft_tokens_count": 45, "accepted_draft_tokens_count": 30, "ignored_draft_tokens_count": 5}


def lm_studio_reply(body):
    *chunks, last = parsed(chunked_reply(body))
    return [*map(event, [*chunks, last | ({"stats": LM_STUDIO_STATS} if "usage" in last else {})]), DONE]


def disguised_llama(events):
    """Like the real server, it puts its last timings into its last chunk, which is the usage if that is asked for."""

    def answer(body):
        *running, last = parsed(as_llama(events)(body))
        if not (body.get("stream_options") or {}).get("include_usage"):
            return [*map(event, [*running, last]), DONE]
        timings = last.pop("timings")
        usage = {"choices": [], "usage": {"completion_tokens": timings["predicted_n"]}, "timings": timings}
        return [*map(event, [*running, last, usage]), DONE]

    return answer
