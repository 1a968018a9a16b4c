"""llama.cpp reports a failure as a null or a number, and logs the cause."""

from collections import deque

import llama_cpp

from draftscope.app.models.llamacpp.messages import LlamaError

_ERROR_LEVEL = 4
_errors: deque[str] = deque(maxlen=8)


@llama_cpp.llama_log_callback  # type: ignore[misc, untyped-decorator, unused-ignore]
def _record(level: int, text: bytes, _: object) -> None:
    if level == _ERROR_LEVEL:
        _errors.append(text.decode(errors="replace").strip())


def capture() -> None:
    llama_cpp.llama_log_set(_record, None)  # type: ignore[arg-type, unused-ignore]


def forget() -> None:
    _errors.clear()


def failure(otherwise: str) -> LlamaError:
    return LlamaError("\n".join(_errors) or otherwise)
