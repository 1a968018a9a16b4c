"""A stand-in for the model hub on the loopback interface, which can also refuse, break off or stall."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from huggingface_hub import constants

EXPIRED_TOKEN = "hf_expired"
TOKEN = "hf_valid"
FINE_GRAINED_TOKEN = "hf_without_access_to_gated_repositories"
_ENABLE_GATED = (
    "Please enable access to public gated repositories in your fine-grained token settings to view this repository."
)
REFUSALS = {
    "disabled": (403, {"X-Error-Message": "Access to this resource is disabled."}),
    "proxied": (403, {}),
    "gated": (401, {"X-Error-Code": "GatedRepo"}),
    "private": (401, {}),
    "nobody": (404, {}),
    "overloaded": (503, {}),
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": 0} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()

    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        _, owner, *_, name = self.path.removeprefix("/api/models").split("/")
        repo = self.path.split("/")[2]
        path = (hub.folder / repo if (hub.folder / repo).is_dir() else hub.folder) / name
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token == EXPIRED_TOKEN:
            self.answer(401, {"X-Error-Message": "User Access Token is expired"})
        elif owner == "gated" and token == FINE_GRAINED_TOKEN:
            self.answer(403, {"X-Error-Message": _ENABLE_GATED})
        elif owner == "gated" and token:
            self.answer(403, {"X-Error-Code": "GatedRepo"})
        elif owner in REFUSALS:
            self.answer(*REFUSALS[owner])
        elif not path.is_file():
            self.answer(404, {})
        else:
            self.send_file(owner, name, path.read_bytes())

    def send_file(self, owner, name, data):
        hub, weights = self.server, name == "model.safetensors"
        digest = hashlib.sha256(data).hexdigest()
        start = 0 if owner == "rangeless" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        headers = {"ETag": f'"{digest}"', "X-Repo-Commit": "a" * 40, "Content-Length": len(data) - start}
        if owner == "xet" and weights:
            headers |= {"X-Xet-Hash": digest, "X-Xet-Refresh-Route": f"{constants.ENDPOINT}/nobody/xet-token"}
        self.answer(206 if start else 200, headers)
        if self.command != "GET":
            return
        hub.sent.append(name)
        if weights:
            hub.offsets.append(start)
        if weights and owner == "stalled":
            hub.stalling.set()
            hub.released.wait(120)
        end = {"broken": 0, "flaky": start + 600_000}.get(owner) if weights else None
        with suppress(OSError):
            self.wfile.write(data[start:end])

    do_HEAD = do_GET


@contextmanager
def local_hub(folder, cache, monkeypatch):
    """Serves `folder` under any name, or its subfolder that is named as the repository is.

    Some owners misbehave: those in REFUSALS, and those in `send_file`.
    """
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    hub.folder, hub.requests, hub.stalling, hub.released = Path(folder), [], threading.Event(), threading.Event()
    hub.offsets = []  # at which each transfer of the weights began
    hub.sent = []  # the names of the files whose contents were asked for
    endpoint = f"http://127.0.0.1:{hub.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(Path(cache) / "no-token"))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setenv("HF_HUB_CACHE", str(cache))
    thread = threading.Thread(target=hub.serve_forever, kwargs={"poll_interval": 0.02})
    thread.start()
    try:
        yield hub
    finally:
        hub.released.set()
        hub.shutdown()
        hub.server_close()
        thread.join()
