from itertools import count

import pytest
from PySide6.QtWidgets import QDialog

from draftscope.app.trace.events import UNKNOWN_TOKEN
from draftscope.widgets.panels.model_picker import ModelPicker
from draftscope.widgets.panels.server import ConnectDialog
from draftscope.widgets.views.registry import VIEWS
from tests.app.servers.fake import DONE, FakeServer, delta, event, recorded
from tests.app.servers.fake_routers import serve_router
from tests.app.servers.fake_switches import arrive_at, serve_speculating_ollama

PLAIN = [event(delta("Hel")), event(delta("lo")), event(delta(" you")), event(delta(finish="stop")), DONE]


@pytest.fixture
def server():
    yield (fake := FakeServer())
    fake.close()


def answer_dialog(window, wait, action, address):
    window.commands[action].trigger()
    dialog = window.findChild(QDialog)
    dialog.address.setText(address)
    dialog.accept()
    if action == "connect":
        wait(lambda: bool(window.session.setup.chosen.server), timeout=30_000)


@pytest.mark.parametrize(
    ("chat", "owner"), [(recorded("ngram-chat"), "llamacpp"), (PLAIN, "someone")], ids=["llama", "other"]
)
def test_a_prompt_goes_to_the_server_and_every_view_draws_its_rounds_or_says_what_it_lacks(
    window, qtbot, finish, server, chat, owner
):
    server.serves(chat, owner)
    answer_dialog(window, qtbot.waitUntil, "connect", server.url)
    assert not window.model_bar.fields["drafter"].isVisible()
    window.commands["run"].trigger()
    finish(window)
    session, trace = window.session, window.session.playback.trace
    assert (trace.header.settings.server, trace.whole_rounds > 1) == (server.url, True)
    assert session.notices.current is None or session.notices.current.offer == "Why this speed?"
    assert any(guess.token == UNKNOWN_TOKEN for each in trace.rounds for guess in each.guesses) == (owner == "llamacpp")
    assert not window.commands["what-if"].isEnabled()
    for name in session.layout.named("picture"):
        session.layout.show_view(name)
        for step in (0, 1, 2, 3, 4, 5, *(4 + 4 * index for index in trace.rejections[:1]), trace.steps - 1):
            session.playback.move(lambda frame, step=step: step)
            session.playback.select_neighbour(1)
            window.grab()
    assert "which the server doesn't tell" in VIEWS["caches"].lacking(trace)


def test_a_race_that_reloads_the_model_is_only_offered(window, qtbot, finish, server, monkeypatch):
    arrive_at(monkeypatch, count(1))
    serve_speculating_ollama(server)
    answer_dialog(window, qtbot.waitUntil, "connect", server.url)
    session = window.session
    session.setup.set_race(True)
    window.commands["run"].trigger()
    finish(window)
    assert "reload wren:latest twice" in session.notices.current.text
    assert (session.playback.trace.end.stop, session.playback.trace.baseline) == ("eos", None)
    assert "/api/generate" not in [path for path, _, _ in server.requests]

    session.notices.accept()
    finish(window)
    assert session.playback.trace.plain_speed == pytest.approx(7 / 3)
    window.commands["race-plain"].trigger()
    window.grab()
    assert session.layout.now.page == "compare"


def open_dialog(window, address=None):
    window.commands["connect"].trigger()
    dialog = next(each for each in window.findChildren(ConnectDialog) if each.isVisible())
    if address:
        dialog.address.setText(address)
    return dialog


def offered(dialog):
    return [dialog.model.itemText(index) for index in range(dialog.model.count())]


def test_connecting_offers_the_servers_models_and_disconnecting_brings_back_ones_own(window, qtbot, finish, server):
    serve_router(server, {"giant": "unloaded", "wren": "unloaded"})
    setup = window.session.setup
    own = setup.chosen.target
    dialog = open_dialog(window, server.url)
    assert server.requests == []
    dialog.accept()
    qtbot.waitUntil(lambda: "Choose the one" in dialog.remark.text(), timeout=30_000)
    dialog.accept()
    assert (offered(dialog), dialog.isVisible(), setup.chosen.server) == (["giant", "wren"], True, "")
    dialog.model.setCurrentIndex(1)
    dialog.accept()
    window.commands["run"].trigger()
    finish(window)
    assert window.session.playback.trace.header.target.name == "wren"

    dialog = open_dialog(window)
    qtbot.waitUntil(lambda: "2 models" in dialog.remark.text(), timeout=30_000)
    assert (offered(dialog), dialog.model.currentData()) == (["Whichever is loaded", "wren  (loaded)", "giant"], "wren")
    dialog.reject()
    window.commands["disconnect"].trigger()
    assert (setup.chosen.server, setup.chosen.target) == ("", own)


def test_the_dialog_says_why_a_server_is_not_reached_and_tries_again(window, qtbot, server):
    server.routes["/v1/models"] = (401, {})
    dialog = open_dialog(window, server.url)
    dialog.accept()
    qtbot.waitUntil(lambda: "asks for an API key" in dialog.remark.text(), timeout=30_000)
    server.serves(PLAIN)
    dialog.key.setText("sk-right")
    dialog.accept()
    qtbot.waitUntil(lambda: window.session.setup.api_key == "sk-right", timeout=30_000)
    assert (window.session.setup.chosen.target, server.requests[-1][1]["Authorization"]) == ("", "Bearer sk-right")


def test_an_answer_that_comes_after_cancel_connects_nothing(window, server):
    server.serves(PLAIN)
    dialog = open_dialog(window, server.url)
    dialog.accept()
    for thread in dialog.search.threads:
        thread.join()
    dialog.reject()
    dialog.search.poll()
    assert window.session.setup.chosen.server == ""


def test_the_picker_lists_the_drafters_that_match_first_and_says_why_another_does_not(
    window, qtbot, tmp_path, monkeypatch
):
    from huggingface_hub import constants

    from tests import tiny

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    for name, letters in (("a-foreign", tiny.LETTERS[::-1]), ("b-fitting", tiny.LETTERS)):
        tiny.save(tiny.random_model(num_hidden_layers=4 if name == "target" else 1), tmp_path / name, letters)
    tiny.save(tiny.random_model(num_hidden_layers=6), tmp_path / "target", tiny.LETTERS)
    window.session.preferences.model_folders.append(str(tmp_path))
    window.session.setup.set(target=str(tmp_path / "target"))
    window.model_bar.fields["draft_model"].click()
    picker = window.findChild(ModelPicker)
    qtbot.waitUntil(lambda: not picker.search.busy, timeout=30_000)
    items = map(picker.table.topLevelItem, range(picker.table.topLevelItemCount()))
    rows = {item.text(0): item for item in items if item.text(0) in ("a-foreign", "b-fitting")}
    assert list(rows) == ["b-fitting", "a-foreign"]
    assert "tokenizer isn't the target's" in rows["a-foreign"].text(3)
    picker.table.setCurrentItem(rows["b-fitting"])
    picker.accept()
    assert window.session.setup.settings.draft_model == str(tmp_path / "b-fitting")
