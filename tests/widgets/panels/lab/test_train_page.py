import shutil

from PySide6.QtWidgets import QLabel

from draftscope.app.models.learned.card import read_card
from draftscope.app.session.lab import TRAIN
from draftscope.app.storage.paths import RESOURCES
from draftscope.app.training.curves import TrainingPoint, save_curves

BUNDLED = RESOURCES / "heads" / "SmolLM2-360M-Instruct"


def test_the_page_follows_a_folder_from_empty_to_a_head_in_use(window, tmp_path):
    session, training = window.session, window.session.lab.training
    session.show_page("lab")
    session.lab.show(TRAIN)
    page = window.pages["lab"].train
    assert page.start_button.text() == "Start" and page.introduction.isVisible() and not page.use_button.isVisible()

    (tmp_path / "work").mkdir()
    save_curves(tmp_path, [TrainingPoint(step, 4 / step, (0.5, 0.25)[: 1 + step % 2]) for step in range(1, 1001)])
    training.choose_folder(tmp_path)
    assert page.start_button.text() == "Resume" and page.loss.isVisible()
    assert [set(curve.getData()[1]) for curve in page.hit_rates.curves[:2]] == [{0.5}, {0.25}]

    shutil.copy(BUNDLED / "head.json", tmp_path)
    training.look_in_folder()
    card, texts = read_card(BUNDLED), [each.text() for each in page.figures.findChildren(QLabel)]
    assert f"guess 1: {card.held_out_accepted[0]:,} of {card.held_out_judged[0]:,}" in texts
    page.use_button.click()
    chosen = session.setup.chosen
    assert (chosen.target, chosen.drafter, chosen.mtp_head) == (card.target, "mtp", str(tmp_path))
    assert session.layout.now.page == "watch"
