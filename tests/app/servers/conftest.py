import pytest

from draftscope.app.servers.address import KEY_VARIABLE
from tests.app.servers.fake import FakeServer


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    fake = FakeServer()
    yield fake
    fake.close()
