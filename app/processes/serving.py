"""The child's end of a `PythonProcess`. It has no thread, and answers calls until the app closes its pipe."""

import os
import pkgutil
import signal
import sys
from contextlib import suppress
from typing import BinaryIO

from draftscope.app.errors import Cancelled, DraftscopeError
from draftscope.app.processes.messages import GO_ON, Returned, receive, send
from draftscope.app.progress import Monitor


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """The pipes for calls and replies.

    From here on, standard input is empty, and whatever Python or a C library prints goes to standard error.
    """
    calls = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return calls, replies


def serve(service_name: str) -> None:
    """Builds the service with a `Monitor` that reports to the app. Any but a `DraftscopeError` ends the process."""
    if sys.platform != "win32":  # a terminal would otherwise suspend it, since its group is in the background
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    calls, replies = _take_pipes()
    messages = receive(calls)

    def tell(message: object) -> None:
        with suppress(OSError, ValueError):  # a user's code may have closed it
            sys.stderr.flush()
        try:
            send(replies, message)
        except OSError:
            raise Cancelled from None

    def report(progress: object) -> None:
        tell(progress)
        if next(messages, None) is not GO_ON:
            raise Cancelled

    service = pkgutil.resolve_name(service_name)(Monitor(report))
    try:
        for call in messages:
            try:
                tell(Returned(getattr(service, call.method)(*call.arguments)))
            except DraftscopeError as error:
                tell(error)
    except Cancelled:
        os._exit(0)  # the call has tidied up, and tearing down its libraries would only take time
