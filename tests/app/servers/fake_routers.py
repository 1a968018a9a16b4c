"""Servers with several models, which load the one that a request names in place of the one before."""

import json

from tests.app.servers.fake import DONE, delta, event

CHAT = [event(delta("Hel")), event(delta("lo")), event(delta(finish="stop")), DONE]
SPECIAL = {7: "<|channel|>", 2: "<|end|>"}


def completion(*tokens, **ending):
    """llama-server's stream for these pairs of an id and a text."""
    chunks = [
        {"content": text, "tokens": [token], "timings": {"predicted_n": count, "predicted_ms": count}}
        for count, (token, text) in enumerate(tokens, 1)
    ]
    return [*map(event, chunks), event({"stop": True, "stop_type": "eos"} | ending)]


def thinking_template(body):
    """It writes everything, and thinks unless it is told not to."""
    thinks = body.get("chat_template_kwargs", {}).get("enable_thinking", True)
    return {"prompt": json.dumps([body.get("tools"), body["messages"]]) + ("" if thinks else "<no thought>")}


def serve_router(server, states, aliases=(), arguments=()):
    """llama-server as a router with room for one model. `states` changes as it loads them."""
    aliases, arguments = dict(aliases), dict(arguments)

    def listing(body):
        data = [
            {
                "id": name,
                "owned_by": "llamacpp",
                "aliases": [alias for alias, model in aliases.items() if model == name],
                "status": {"value": state, "args": arguments.get(name, [])},
            }
            | ({"meta": {"n_params": 135}} if state == "loaded" else {})
            for name, state in states.items()
        ]
        return {"data": data}

    def loading(answer):
        def route(body):
            name = aliases.get(body["model"], body["model"])
            if name not in states:
                return 400, {"error": {"message": f"model '{name}' not found"}}
            states.update(dict.fromkeys(states, "unloaded") | {name: "loaded"})
            return answer(body) if callable(answer) else answer

        return route

    server.routes |= {
        "/v1/models": listing,
        "/props": {"role": "router", "default_generation_settings": {"params": None}},
        "/apply-template": loading(thinking_template),
        "/tokenize": loading({"tokens": [{"id": 100 + place, "piece": "x"} for place in range(90)]}),
        "/detokenize": loading(lambda body: {"content": SPECIAL[body["tokens"][0]]}),
        "/completion": loading(completion((9, "Yes"), (2, ""))),
        "/v1/chat/completions": loading(CHAT),
    }


def lines(*objects):
    return [json.dumps(each, ensure_ascii=False).encode() + b"\n" for each in objects]


def ollama_ending(**more):
    counts = {"prompt_eval_count": 10, "prompt_eval_duration": 10**8, "eval_count": 5, "eval_duration": 2 * 10**9}
    return {"done": True, "done_reason": "stop"} | counts | more


def serve_ollama(server, loaded, version="0.33.0", capabilities=("completion", "tools", "thinking"), family="llama"):
    """`loaded` has the context length of each loaded model. The one called embed only embeds."""

    def show(body):
        able = ["embedding"] if "embed" in body["model"] else capabilities
        return {"capabilities": able, "model_info": {"general.architecture": family, f"{family}.context_length": 8192}}

    def generate(body):
        loaded.setdefault(body["model"], 4096)
        return lines({"response": "Hel"}, {"response": "lo"}, ollama_ending()) if "prompt" in body else {"done": True}

    names = ["giant:70b", "giant:8b", "embed:latest", "wren:latest"]
    server.routes |= {
        "/v1/models": {"data": [{"id": name, "owned_by": "library"} for name in names]},
        "/api/version": {"version": version},
        "/api/ps": lambda body: {"models": [{"name": name, "context_length": size} for name, size in loaded.items()]},
        "/api/show": show,
        "/api/generate": generate,
        "/api/chat": lines({"message": {"thinking": "Hm."}}, {"message": {"content": "Hello"}}, ollama_ending()),
    }


def serve_llama_swap(server, running):
    def entry(name, **own):
        return {"id": name, "owned_by": "llama-swap", "meta": {"llamaswap": own}}

    def chat(body):
        known = body["model"] in ("giant", "wren", "wren:high", "hidden")
        return CHAT if known else (404, {"error": "no router for requested model"})

    data = [entry("giant"), entry("wren", type="model", aliases=["wren:high"]), entry("wren:high", type="alias")]
    server.routes |= {
        "/v1/models": {"data": data},
        "/running": {"running": [{"model": name, "state": "ready"} for name in running]},
        "/v1/chat/completions": chat,
    }


def serve_lm_studio(server):
    models = [("giant", "llm", "not-loaded"), ("embed", "embeddings", "loaded"), ("wren", "llm", "loaded")]
    server.routes |= {
        "/v1/models": {"data": [{"id": name, "owned_by": "organization_owner"} for name, _, _ in models]},
        "/api/v0/models": {"data": [{"id": name, "type": kind, "state": state} for name, kind, state in models]},
        "/v1/chat/completions": CHAT,
    }
