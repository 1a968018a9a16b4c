import pytest
from PySide6.QtCore import Qt

from draftscope.app.library import index, store
from draftscope.widgets.panels.labels import LabelsWindow
from draftscope.widgets.panels.relay import RelayDialog
from tests.app.servers.fake import FakeServer, as_llama, llama_whole, recorded
from tests.app.servers.relaying import send


@pytest.fixture
def server():
    yield (fake := FakeServer())
    fake.close()


def start_watching(window, qtbot, address, label=""):
    window.commands["watch-chats"].trigger()
    dialog = window.findChild(RelayDialog)
    dialog.address.setText(address)
    dialog.port.setValue(0)
    dialog.label.setText(label)
    dialog.accept()
    qtbot.waitUntil(window.relay_bar.isVisible, timeout=30_000)


def chat(window, prompt, stream):
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}], "stream": stream}
    send(window.session.relay.listening.url, body).read()


def test_a_watched_reply_appears_on_the_stage_and_its_totals_stay_until_dismissed(window, qtbot, server):
    server.serves(as_llama(recorded("ngram-chat")), "llamacpp")
    start_watching(window, qtbot, server.url)
    relay, bar = window.session.relay, window.relay_bar
    assert f"saved in {store.library_folder()}" in bar.where.text()
    chat(window, "From a client", stream=True)
    qtbot.waitUntil(lambda: relay.totals is not None, timeout=30_000)
    trace = window.session.playback.trace
    assert (trace.header.settings.prompt, trace.totals[-1].accepted) == ("From a client", relay.totals.overall.accepted)
    assert [entry.name for entry in index.listed()] == ["From a client"]
    window.commands["stop-watching"].trigger()
    qtbot.waitUntil(bar.dismiss.isVisible, timeout=30_000)
    assert bar.totals.isVisible() and bar.totals.text().startswith("1 reply: ")
    bar.dismiss.click()
    assert bar.isHidden()


def test_a_label_changes_while_watching_and_the_comparison_outlasts_the_window(open_window, qtbot, server, monkeypatch):
    window = open_window()
    bar = window.relay_bar
    reply = llama_whole()
    server.serves(reply | {"timings": {"predicted_n": 48, "predicted_ms": 3000}}, "llamacpp")
    start_watching(window, qtbot, server.url, "off")
    for prompt in "abc":
        chat(window, prompt, stream=False)
    server.serves(reply, "llamacpp")
    bar.label.setText("<b>on")
    qtbot.keyClick(bar.label, Qt.Key.Key_Return)
    for prompt in "abc":
        chat(window, prompt, stream=False)
    verdict = "With “<b>on”, prose is 1.5 times as fast as with “off”."
    qtbot.waitUntil(lambda: bar.verdict.text() == verdict, timeout=30_000)
    assert bar.totals.text().startswith("3 replies under “<b>on”: ")
    window.close()

    monkeypatch.setattr(index, "loading", None)  # the entries are enough
    window = open_window()
    window.commands["compare-labels"].trigger()
    shown = window.findChild(LabelsWindow)
    qtbot.waitUntil(lambda: shown.verdict.text() == verdict, timeout=30_000)
    assert (shown.table.headerItem().text(3), shown.table.topLevelItem(0).text(4)) == ("“<b>on”", "×1.50")
