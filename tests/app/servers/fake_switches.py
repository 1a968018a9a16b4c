"""Servers whose requests can switch speculation off, and which note each time that they load a model."""

from datetime import UTC, datetime, timedelta

from draftscope.app.servers import client
from draftscope.app.servers.chunks import parse_chunk
from tests.app.servers.fake import DONE, delta, event
from tests.app.servers.fake_routers import lines, ollama_ending, serve_ollama

WORDS = ["The", " sky", " is", " blue"]


def arrive_at(monkeypatch, times):
    """A fake server sends a reply all at once, so a run's chunks get these times instead."""
    monkeypatch.setattr(client, "parse_chunk", lambda data, arrived: parse_chunk(data, next(times)))


def serve_mlx_lm(server, draft="small", plain=WORDS):
    """Written from mlx-lm's source. Gives the list of what it loads, each a model and its draft model."""
    loads = []
    held = [("default_model", draft)]

    def completion(body):
        if body.get("num_draft_tokens", 0) < 0:
            return 400, {"error": "num_draft_tokens must be at least 0"}
        wanted = body.get("model", "default_model"), body.get("draft_model", draft)
        if wanted != held[0]:
            held[0] = wanted
            loads.append(wanted)
        words = (WORDS if wanted[1] else plain)[: body["max_tokens"]]
        chunks = [
            *map(delta, words),
            delta(finish="length"),
            {"choices": [], "usage": {"completion_tokens": len(words)}},
        ]
        return [*([] if wanted[1] else [b": keepalive 0/2\n\n"]), *map(event, chunks), DONE]

    server.routes |= {
        "/v1/models": {"data": [{"id": "mlx-community/giant"}]},
        "/health": {"status": "ok"},
        "/v1/completions": completion,
        "/v1/chat/completions": completion,
    }
    return loads


def serve_speculating_ollama(server, version="0.33.0", kept=timedelta(minutes=30), **shown):
    """Its own clock takes three times as long for a reply with speculation off. Each chunk has two tokens."""
    serve_ollama(server, {"wren:latest": 4096}, version)
    show = server.routes["/api/show"]

    def chat(body):
        nanoseconds = 3 * 10**9 if body["options"].get("draft_num_predict") == 0 else 10**9
        ending = ollama_ending(eval_count=2 * len(WORDS), eval_duration=nanoseconds)
        return lines(*({"message": {"content": word}} for word in WORDS), ending)

    running = {"name": "wren:latest", "context_length": 4096, "expires_at": (datetime.now(UTC) + kept).isoformat()}
    server.routes |= {
        "/api/ps": {"models": [running]},
        "/api/show": lambda body: show(body) | {"modelfile": "FROM a\nDRAFT b\n"} | shown,
        "/api/chat": chat,
    }
