import pytest

from draftscope.app.cli.dispatch import execute
from draftscope.app.errors import first_line


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("DRAFTSCOPE_HOME", str(tmp_path))
    return tmp_path / "cache" / "draftscope.log"


def fail_with(message):
    def open_window(trace):
        raise RuntimeError(message)

    return execute([], open_window, None)


def test_an_unexpected_error_points_to_its_traceback(log, capsys):
    assert fail_with("100% привет \udcff") == 1
    assert str(log) in capsys.readouterr().err
    assert "in open_window" in log.read_text("utf-8")
    assert "RuntimeError: 100% привет" in log.read_text("utf-8")


def test_doctor_points_to_the_log(log, capsys, monkeypatch):
    monkeypatch.setattr("draftscope.app.cli.commands.doctor.BACKENDS", {})
    monkeypatch.setattr("draftscope.app.cli.commands.doctor.local_models", list)
    assert execute(["doctor"], None, None) == 0
    assert str(log) in capsys.readouterr().out


@pytest.mark.parametrize(
    "message",
    [
        "hf_s3cret" + "a" * 28,
        "{'Authorization': 'Bearer s3cret'}",
        "http://me:s3cret@localhost/v1",
        "https://localhost/file?Expires=1&Signature=s3cret",
        "api_key='s3cret'",
        "['--api-key', 's3cret']",
        "sk-s3cret-1234",
        "refused s3cret-from-the-environment",
    ],
)
def test_secrets_stay_out(log, monkeypatch, message):
    monkeypatch.setenv("VLLM_API_KEY", "s3cret-from-the-environment")
    fail_with(message)
    assert ("s3cret" in log.read_text("utf-8"), "[hidden]" in log.read_text("utf-8")) == (False, True)


def test_the_log_stays_small(log, monkeypatch):
    monkeypatch.setattr("draftscope.app.storage.log._MAX_BYTES", 5000)
    for _ in range(20):
        fail_with("x" * 1000)
    assert 0 < sum(path.stat().st_size for path in log.parent.iterdir()) <= 10_000


def test_an_unwritable_log_does_not_hide_the_error(log, capsys):
    log.mkdir(parents=True)
    assert (fail_with("boom"), capsys.readouterr().err) == (1, "Unexpected RuntimeError: boom\n")


def test_a_message_is_not_cut_at_a_colon():
    assert first_line(ValueError("needs one of: \n(1) a,\n(2) b")) == "needs one of: (1) a, (2) b"
    assert first_line(ValueError("short.\nlong advice")) == "short."
