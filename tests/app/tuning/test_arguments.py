import pytest

from draftscope.app.tuning.arguments import split_arguments


@pytest.mark.parametrize(
    ("platform", "text", "words"),
    [
        (
            "win32",
            r'--lora C:\models\a.gguf -f "D:\my files\#1"',
            ("--lora", r"C:\models\a.gguf", "-f", r"D:\my files\#1"),
        ),
        ("linux", r"-f my\ files/#1 -x 'a b'", ("-f", "my files/#1", "-x", "a b")),
    ],
)
def test_paths_survive(monkeypatch, platform, text, words):
    monkeypatch.setattr("sys.platform", platform)
    assert split_arguments(text) == words
