import pytest

from draftscope.app.session.session import Session
from tests.sessions import VIEWS


@pytest.fixture
def open_session():
    sessions = []

    def open_one():
        sessions.append(Session(VIEWS))
        return sessions[-1]

    yield open_one
    for session in sessions:
        assert session.jobs.shut_down(60)
        assert session.relay.jobs.shut_down(60)


@pytest.fixture
def session(open_session):
    return open_session()
