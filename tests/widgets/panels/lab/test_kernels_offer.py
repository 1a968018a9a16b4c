from msgspec.structs import replace
from PySide6.QtWidgets import QPushButton

from tests import tiny_gguf
from tests.sessions import finish, open_library, run
from tests.two_kernels import script_both_kernels


def test_one_click_in_the_diagnosis_measures_that_runs_files_and_keeps_the_result(window, qtbot, tmp_path, monkeypatch):
    files = replace(
        tiny_gguf.write_pair(tiny_gguf.endless_model(), tmp_path), k=3, max_new_tokens=9, prompt="20", raw=True
    )
    script_both_kernels(monkeypatch, files)
    session = window.session
    session.layout.show_view("why")  # it is open while the run ends
    run(session, files)
    session.setup.set(target="owner/another", k=1)
    [offer] = window.stage.pane("why").findChildren(QPushButton)
    qtbot.waitUntil(offer.isVisible)
    offer.click()
    finish(session)
    result = session.lab.own_result
    assert (session.layout.now.page, result.target, result.complete) == ("lab", files.target, True)
    assert (result.kernels.k, result.kernels.prompt, result.kernels.runs[0].changed) == (3, "20", 1)
    assert f"Lab: {result.question}" in [entry.name for entry in open_library(session).entries]
