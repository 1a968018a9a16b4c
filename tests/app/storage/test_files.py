import errno
import gzip
import os
import threading

import pytest

from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.storage.files import read_text, write_atomically


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch, code):
    def fail(descriptor):
        raise OSError(code, os.strerror(code))

    (tmp_path / "f").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(DraftscopeError, match=os.strerror(code)):
        write_atomically(tmp_path / "f", b"new")
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["old"]


def read(tmp_path, data):
    (tmp_path / "f").write_bytes(data)
    return read_text(tmp_path / "f", 10_000_000, "file")


WESTERN = ["é", "café", "naïve", "It’s", "£5", "5 €", "½ cup", "Größe", "¿Qué es?", "não", "“Hi” – there", "20°C"]


@pytest.mark.parametrize(
    ("text", "encoding", "name"),
    [
        *((text, "cp1252", "Windows-1252") for text in WESTERN),
        ("привет", "cp1251", "Windows-1251"),
        ("日本の首都はどこですか", "cp932", "CP932"),
        ("中国的首都是哪里", "gbk", "GB18030"),
        pytest.param("plain words\n" * 50_000 + "café", "cp1252", "Windows-1252", id="late"),
    ],
)
def test_a_file_that_is_not_unicode_is_read_and_its_encoding_named(tmp_path, caplog, text, encoding, name):
    assert read(tmp_path, text.encode(encoding)) == text
    assert f"read as {name}" in caplog.text


def test_utf8_with_a_stray_byte_is_never_misread_in_silence(tmp_path, caplog):
    read(tmp_path, "café it".encode() + b"\x92s")
    assert "isn't valid Unicode, so it was read as Windows-1252" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["", "a", "猫", "привет", "a +AGE- ~{ab~}", "\x1b[1mred\x1b[0m", *WESTERN[:3]])
def test_unicode_is_read_without_a_notice(tmp_path, caplog, text, encoding):
    assert (read(tmp_path, text.encode(encoding)), caplog.text) == (text, "")


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"{\\rtf1\\ansi Hello\\par}", "an RTF document"),
        (b"%PDF-1.4\n1 0 obj\n", "a PDF document"),
        (b"PAR1\x15\0\0", "a Parquet file"),
        (gzip.compress(b"hello", mtime=0), "a gzip archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(tmp_path, data, name):
    with pytest.raises(BadInputError, match=name):
        read(tmp_path, data)


def test_a_read_only_file_is_not_replaced(tmp_path):
    (tmp_path / "f").write_text("old")
    (tmp_path / "f").chmod(0o444)
    with pytest.raises(BadInputError, match="read-only"):
        write_atomically(tmp_path / "f", b"new")
    assert (tmp_path / "f").read_text("utf-8") == "old"


@pytest.mark.skipif(os.name == "nt", reason="POSIX permissions and name lengths")
def test_a_replaced_file_keeps_its_permissions_however_long_its_name(tmp_path):
    path = tmp_path / ("f" * 250)
    path.touch(0o600)
    write_atomically(path, b"new")
    assert (path.read_text("utf-8"), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_file_that_is_open_for_a_moment_is_replaced(tmp_path):
    (tmp_path / "f").write_text("old")
    with (tmp_path / "f").open() as reader:
        threading.Timer(0.02, reader.close).start()
        write_atomically(tmp_path / "f", b"new")
    assert (tmp_path / "f").read_text("utf-8") == "new"


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace an open file")
def test_a_file_that_stays_open_is_kept_and_the_cause_named(tmp_path):
    (tmp_path / "f").write_text("old")
    with (tmp_path / "f").open(), pytest.raises(DraftscopeError, match="another program has it open"):
        write_atomically(tmp_path / "f", b"new")
    assert [path.read_text("utf-8") for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["run 12:30.jsonl", "why?.png"])
def test_a_name_that_windows_bars_is_refused_there(tmp_path, monkeypatch, name):
    monkeypatch.setattr("draftscope.app.storage.files._ON_WINDOWS", True)
    with pytest.raises(BadInputError, match="name can't contain"):
        write_atomically(tmp_path / name, b"new")
    assert not list(tmp_path.iterdir())
