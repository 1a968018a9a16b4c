import pytest

from app.servers.address import KEY_VARIABLES
from tests.app.servers.fake import FakeServer


@pytest.fixture
def server(monkeypatch):
    for name in KEY_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    fake = FakeServer()
    yield fake
    fake.close()
