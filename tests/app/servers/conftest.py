import pytest

from draftscope.app.servers.address import KEY_VARIABLE
from tests.app.servers.fake import FakeServer
from tests.app.servers.relaying import Watching


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    fake = FakeServer()
    yield fake
    fake.close()


@pytest.fixture
def start(server, tmp_path):
    started = []

    def start(chat, owner="llamacpp", **allowed):
        server.serves(chat, owner)
        started.append(Watching(server.url, tmp_path / "chats", **allowed))
        return started[-1]

    yield start
    for each in started:
        each.stop()
