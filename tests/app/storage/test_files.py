import errno
import os

import pytest

from app.errors import DraftscopeError
from app.storage.files import write_atomically


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch, code):
    def fail(descriptor):
        raise OSError(code, os.strerror(code))

    (tmp_path / "f").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(DraftscopeError, match=os.strerror(code)):
        write_atomically(tmp_path / "f", b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
