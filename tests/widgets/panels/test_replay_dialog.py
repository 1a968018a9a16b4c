from draftscope.app.engine.options import SETTINGS
from draftscope.widgets.panels.model_picker import ModelPicker
from draftscope.widgets.panels.replay import ReplayDialog


def test_the_dialog_chooses_a_drafter_for_the_replay_alone(window, monkeypatch):
    monkeypatch.setattr("draftscope.widgets.panels.model_picker.model_choices", lambda *_: iter(()))
    session = window.session
    asked = []
    monkeypatch.setattr(session.replaying, "replay", asked.append)
    before = session.setup.chosen
    window.commands["replay"].trigger()
    dialog = window.findChild(ReplayDialog)
    draft = dialog.fields[SETTINGS["draft_model"]].widget
    assert not draft.isVisibleTo(dialog)
    dialog.set("drafter", "model")
    draft.click()
    picker = window.findChild(ModelPicker)
    picker.name.setText("mine.gguf")
    picker.accept()
    dialog.accept()
    assert (asked[0].drafter, asked[0].draft_model, asked[0].target) == ("model", "mine.gguf", "")
    assert session.setup.chosen == before
