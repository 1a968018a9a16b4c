import io

from draftscope.app.cli.console import ProgressLine, prepare_output
from draftscope.app.progress import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_one_bar_that_is_cleared(monkeypatch):
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    line = ProgressLine()
    line(Progress("Loading {bar}\x1b[2J", 0.5))
    assert ("Loading {bar}" in screen.getvalue(), " 50%|" in screen.getvalue()) == (True, True)
    line.clear()
    line.muted = True
    line(Progress("Decoding", 0.1))
    assert not set("\x1b\n") & set(screen.getvalue())
    assert screen.getvalue().rstrip("\r").rpartition("\r")[2].isspace()


def test_a_pipe_gets_a_line_for_each_activity(capsys):
    line = ProgressLine()
    for progress in (Progress("Downloading", 0.1, "1 MB"), Progress("Downloading", 0.2, "2 MB"), Progress("Loading")):
        line(progress)
    assert capsys.readouterr().err == "Downloading: 1 MB (10%)\nLoading\n"


def test_what_a_code_page_lacks_is_replaced(monkeypatch):
    monkeypatch.setattr("sys.stdout", console := io.TextIOWrapper(io.BytesIO(), "cp437"))
    prepare_output()
    print("ü 猫", end="", flush=True)
    assert console.buffer.getvalue().decode("cp437") == "ü ?"
