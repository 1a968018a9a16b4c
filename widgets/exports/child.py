"""The process that makes an export for the window: charts are widgets, so a thread couldn't paint them.

It is given the file of a pickled `Export`, reports as JSON lines, and stops when its standard input closes.
"""

import json
import os
import pickle
import sys
import threading
from pathlib import Path

from draftscope.app.errors import Cancelled, describe
from draftscope.app.exports.export import write_export
from draftscope.app.progress import Monitor
from draftscope.widgets.exports.render import QtRenderer


def _say(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def main() -> int:
    monitor = Monitor(lambda progress: _say(message=progress.message, fraction=progress.fraction))

    # On Windows, numpy's import would hang while a thread waits on standard input itself.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def stop_with_input() -> None:
        os.read(pipe, 1)
        monitor.cancelled.set()

    try:
        export = pickle.loads(Path(sys.argv[1]).read_bytes())
        threading.Thread(target=stop_with_input, daemon=True).start()
        write_export(export, QtRenderer, monitor)
    except Cancelled:
        return 130
    except Exception as error:
        _say(error=describe(error))
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # the file is whole, and tearing Qt down would only take time
