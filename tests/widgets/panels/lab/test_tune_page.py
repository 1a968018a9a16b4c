import pytest
from msgspec.structs import replace
from PySide6.QtGui import QGuiApplication

from draftscope.app.session.session import Session
from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import Settings
from draftscope.app.tuning import flags, verdict
from draftscope.app.tuning.results import DraftConfig, DraftSource, MeasuredSpeedUp, RecordedPrompt, Trial, TuneResult
from draftscope.widgets.panels.lab.tune_page import TunePage
from tests.sessions import VIEWS


@pytest.fixture
def lab():
    return Session(VIEWS).lab


def test_the_page_sets_the_choices_and_shows_a_verdict_with_flags_to_copy(qtbot, lab):
    qtbot.addWidget(page := TunePage(lab))
    page.minutes.setValue(2)
    page.llama_server.setText(" /bin/llama-server ")
    page.llama_arguments.setText("-ngl 99")
    asked = lab.tuning_choices.request(Settings(), [Prompt("Hi")])
    assert (asked.minutes, asked.llama_server, asked.llama_arguments) == (2, "/bin/llama-server", ("-ngl", "99"))
    lab.set_tuning(llama_server="")
    assert (page.llama_server.text(), page.llama_arguments.isEnabled()) == ("", False)

    choice = DraftConfig(DraftSource("model", "<b>.gguf"), 5)
    candidates = [Trial(choice, 1.5, MeasuredSpeedUp(1.6, (1.5, 1.7), 5, 1, 0)), Trial(replace(choice, k=3), 1.4)]
    given = [flags.for_llama_cpp(choice, measured=True), flags.for_vllm(choice)]
    result = TuneResult(target="t", engine="e", candidates=candidates, verdict="Use <b>.", flags=given, pays=True)
    page.show_result(result)
    assert [each.y for each in page.chart.result.series] == [[1.4, 1.5], [1.6]]
    page.engine.setCurrentIndex(1)
    page.copy_button.click()
    assert QGuiApplication.clipboard().text() == given[1].text and "not measured" in page.engine.currentText()
    page.show_result(replace(result, pays=False))
    assert not page.copy_button.isVisibleTo(page)


def test_watched_chats_keep_their_sampling_until_the_user_says_otherwise(qtbot, lab):
    qtbot.addWidget(page := TunePage(lab))
    chat = RecordedPrompt("Hi", settings=Settings(temperature=0.7))
    assert lab.tuning_choices.request(Settings(temperature=0.2), [chat]).settings_for(chat).temperature == 0.7
    page.as_watched.click()
    assert lab.tuning_choices.request(Settings(temperature=0.2), [chat]).settings_for(chat).temperature == 0.2


def test_an_open_result_is_shown_as_open_and_offers_no_flags(qtbot, lab):
    qtbot.addWidget(page := TunePage(lab))
    leader = Trial(DraftConfig(DraftSource("lookup"), 3), 1.1, MeasuredSpeedUp(0.98, (0.76, 1.38), 5, 5, 0))
    words = verdict.verdict(leader, leader.measured.outcome, "")
    given = [flags.for_vllm(None)]
    page.show_result(
        TuneResult(target="t", engine="e", candidates=[leader], verdict=words, flags=given, conclusive=False)
    )
    assert page.verdict.text().startswith("Can't tell")
    assert page.chart.result.series[-1].name == "lookup, measured (can't tell)"
    assert not page.copy_button.isVisibleTo(page)
