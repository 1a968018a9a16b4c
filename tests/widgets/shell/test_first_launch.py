from PySide6.QtTest import QTest

from draftscope.app.installing import environment, running
from draftscope.app.session import installation


def test_the_bar_follows_the_install_to_its_end(window, qtbot, monkeypatch):
    outcomes, bar = [], window.install_bar

    def install(name, what, monitor):
        while len(outcomes) < attempts:
            monitor.report("Downloading torch: 1 of 4 MB", 0.25)
            monitor.cancelled.wait(0.01)
        if outcomes[-1]:
            raise running.InstallError(what, outcomes[-1])

    monkeypatch.setattr(running, "install", install)
    monkeypatch.setattr(environment, "is_unfinished", lambda: "" not in outcomes)
    monkeypatch.setattr(installation, "_needs_restart", lambda: True)
    assert bar.isHidden()
    attempts = 1
    window.session.installation.begin()
    qtbot.waitUntil(lambda: bar.bar.value() == 25, timeout=60_000)
    assert (bar.isVisible(), bar.status.text()) == (True, "Downloading torch: 1 of 4 MB")

    outcomes.append("ERROR: <b>no</b> wheel")
    qtbot.waitUntil(bar.retry.isVisible, timeout=60_000)
    assert "ERROR: <b>no</b> wheel" in bar.message.text()
    attempts = 2
    bar.retry.click()
    outcomes.append("")
    qtbot.waitUntil(bar.restart.isVisible, timeout=60_000)


def test_only_the_user_s_own_typing_starts_a_load(window, monkeypatch):
    touches = []
    monkeypatch.setattr(window.session.preloader, "touch", lambda: touches.append(True))
    window.session.setup.set(prompt="from a lesson or a preset")
    assert not touches
    QTest.keyClicks(window.prompt_bar.prompt, "a")
    assert touches
