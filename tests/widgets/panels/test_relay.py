import http.client
import json
import threading

import pytest
from PySide6.QtWidgets import QDialog

from draftscope.app.library import store
from draftscope.app.library.index import listed
from tests.app.servers.fake import FakeServer, as_llama, recorded


@pytest.fixture
def server():
    yield (fake := FakeServer())
    fake.close()


def start_watching(window, address):
    window.commands["watch-chats"].trigger()
    dialog = window.findChild(QDialog)
    dialog.address.setText(address)
    dialog.port.setValue(0)
    dialog.accept()


def test_a_watched_reply_appears_on_the_stage_with_totals_and_is_kept(window, qtbot, server):
    server.serves(as_llama(recorded("ngram-chat")), "llamacpp")
    start_watching(window, server.url)
    relay = window.session.relay
    qtbot.waitUntil(window.relay_bar.isVisible, timeout=30_000)
    assert f"saved in {store.library_folder()}" in window.relay_bar.where.text()

    def chat():
        connection = http.client.HTTPConnection(relay.listening.url.split("/")[2], timeout=20)
        body = {"model": "m", "messages": [{"role": "user", "content": "From a client"}], "stream": True}
        connection.request("POST", "/v1/chat/completions", json.dumps(body))
        connection.getresponse().read()
        connection.close()

    (client := threading.Thread(target=chat)).start()
    qtbot.waitUntil(lambda: relay.totals is not None, timeout=30_000)
    client.join()
    trace = window.session.playback.trace
    assert (trace.header.settings.prompt, trace.totals[-1].accepted) == ("From a client", relay.totals.overall.accepted)
    assert window.relay_bar.totals.text().startswith("1 reply: ")
    assert [entry.name for entry in listed()] == ["From a client"]
    window.commands["stop-watching"].trigger()
    qtbot.waitUntil(window.relay_bar.isHidden, timeout=30_000)
