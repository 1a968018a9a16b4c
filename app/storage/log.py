"""A log of failures with their tracebacks, for bug reports."""

import logging
import os
import platform
import re
import threading
import traceback
from contextlib import closing, suppress
from pathlib import Path

from draftscope.app import VERSION
from draftscope.app.storage.paths import cache_folder
from draftscope.app.storage.privacy import make_private

_MAX_BYTES = 1_000_000
_HIDDEN = "[hidden]"
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_SHORTEST_SECRET = 6  # shorter values are switches, as in TOKENIZERS_PARALLELISM=false
# In each, the first group stays and the rest is hidden.
_SECRETS = [
    re.compile(r"()\b(?:hf_[A-Za-z0-9]{20,}|hf_oauth_[\w.-]+|sk-[\w-]{8,})"),
    re.compile(r"(\b(?:Bearer|Basic) +)[^\s'\"]+"),
    re.compile(r"(://)[^\s/]+(?=@)"),  # a user and a password
    re.compile(r"(://[^\s?]+\?)[^\s'\"]+"),  # a query, which may be a signature
    re.compile(r"((?:api[_-]?key|access[_-]?token|password)['\"]?(?:\s*[=:]\s*|,\s*)['\"]?)[^\s'\",)]+", re.IGNORECASE),
]
_writing = threading.Lock()


def log_path() -> Path:
    return cache_folder() / "draftscope.log"


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value.strip()) >= _SHORTEST_SECRET:
            text = text.replace(value.strip(), _HIDDEN)
    for pattern in _SECRETS:
        text = pattern.sub(rf"\1{_HIDDEN}", text)
    return text


def log_failure(error: BaseException) -> Path | None:
    """Gives the log's path, or None if it can't be written."""
    from logging.handlers import RotatingFileHandler  # slow to import, and the window would wait for it

    system = f"Draftscope {VERSION}, Python {platform.python_version()} on {platform.platform()}"
    text = _without_secrets("".join(traceback.format_exception(error)))
    path = log_path()
    with _writing, suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Opened for each failure, since Windows can't rotate a file that another process holds open.
        with closing(RotatingFileHandler(path, "a", _MAX_BYTES, 1, "utf-8", errors="backslashreplace")) as handler:
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
            handler.handle(logging.makeLogRecord({"msg": f"{system}\n{text}", "levelno": logging.ERROR}))
        make_private(path)  # an error may quote a prompt
        return path
    return None
