from msgspec.structs import replace
from PySide6.QtWidgets import QLabel

from tests import tiny
from tests.simulated_gpu import simulated_gpu


def test_the_window_names_a_fallback(pair, open_window, finish):
    def fault(function):
        raise RuntimeError("CUDA error: unknown error")

    settings = replace(pair, device="auto", drafter="lookup", max_new_tokens=5)
    with simulated_gpu() as gpu:
        gpu.fault, window = fault, open_window()
        window.session.setup.replace_all(settings)
        window.prompt_bar.run.click()
        finish(window)
    trace = window.session.playback.trace
    assert trace.tokens == tiny.plain_generate(settings, trace.header.prompt_ids)
    shown = [label.text() for label in window.findChildren(QLabel) if label.isVisible()]
    assert any("fell back to the CPU, because CUDA failed" in text for text in shown)
