"""Plain decoding's speed in this checkout and in another, such as a release. Both must fit in memory together.

    python -m scripts.compare_plain OTHER_CHECKOUT [--target NAME]

Each checkout decodes in a process of its own, and they take turns of a few tokens, so that both feel the same drift.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from draftscope.app.settings.presets import preset_named

_TURN_TOKENS = 4
_SETTLING_SECONDS = 0.03  # idle threads spin for a while before they sleep

# It runs in either checkout, so it can't be a module of this one.
_WORKER = """
import sys, time
from draftscope.app.engine.engine import Engine
from draftscope.app.engine.request import Request
from draftscope.app.progress import Monitor
from draftscope.app.settings.schema import Settings
from draftscope.app.trace.events import Committed

counting = ", ".join(map(str, range(1, 13)))  # so that the model doesn't stop
settings = Settings(target=sys.argv[1], drafter="none", prompt=counting, raw=True, max_new_tokens=1000, device="cpu")
rounds = (event for event in Engine().run(Request(settings), Monitor()) if isinstance(event, Committed))
for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        next(rounds)
    print(time.perf_counter() - start, flush=True)
"""


def _turn(worker: subprocess.Popen[str], tokens: int) -> float:
    assert worker.stdin is not None
    assert worker.stdout is not None
    time.sleep(_SETTLING_SECONDS)
    print(tokens, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--target", default=preset_named("showcase").settings.target)
    parser.add_argument("--turns", type=int, default=10, help="in each of three repeats")
    options = parser.parse_args()
    with ExitStack() as stack:
        workers = []
        for root in (Path(__file__).resolve().parents[1], options.other.resolve()):
            command = [sys.executable, "-c", _WORKER, options.target]
            environment = os.environ | {"PYTHONPATH": str(root)}
            worker = subprocess.Popen(
                command, cwd=root, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            workers.append(stack.enter_context(worker))
            _turn(worker, 1)  # which loads the model
        ratios = []
        for _ in range(3):
            turns = [[_turn(worker, _TURN_TOKENS) for worker in workers] for _ in range(options.turns)]
            ours, theirs = (options.turns * _TURN_TOKENS / sum(seconds) for seconds in zip(*turns, strict=True))
            ratios.append(ours / theirs)
            print(f"here {ours:.2f} tokens a second, there {theirs:.2f}", flush=True)
    print(f"Plain decoding here is {median(ratios):.3f} times as fast.")


if __name__ == "__main__":
    main()
