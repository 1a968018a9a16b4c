"""Answers the app's calls until its pipe closes or the app is gone."""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO

import psutil

from draftscope.app.models.llamacpp.messages import WEIGHTS, Call, LlamaError, Reply

_PARENT_CHECK_S = 0.5


def _end_with(parent_id: int) -> None:
    """A closed pipe isn't noticed in the middle of a pass, or of a hang."""
    with suppress(psutil.Error):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_PARENT_CHECK_S)
    os._exit(1)


def _answer(calls: BinaryIO, replies: BinaryIO) -> None:
    from draftscope.app.models.llamacpp.child import log
    from draftscope.app.models.llamacpp.child.weights import LlamaWeights

    def send(reply: Reply) -> None:
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()

    weights = LlamaWeights(lambda fraction: send(Reply("progress", fraction)))
    while True:
        call: Call = pickle.load(calls)
        for handle in call.released:
            weights.caches.pop(handle).close()
        receiver: Any = weights if call.handle == WEIGHTS else weights.caches[call.handle]
        log.forget()
        try:
            send(Reply("result", getattr(receiver, call.method)(*call.arguments)))
        except LlamaError as error:
            send(Reply("failure", str(error)))


def serve(parent_id: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the app's to handle
    threading.Thread(target=_end_with, args=(parent_id,), daemon=True).start()
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nothing that llama.cpp prints may get between the replies
    with suppress(EOFError, BrokenPipeError):
        _answer(sys.stdin.buffer, replies)
    os._exit(0)
