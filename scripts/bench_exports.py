"""The peak memory, time and file size of the slow exports, each in a process of its own.

python -m scripts.bench_exports [--keep DIR]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from draftscope.app.library.recordings import recording_path
from draftscope.app.storage.files import MEGABYTE

MAIN = Path(__file__).resolve().parent.parent / "main.py"
GIF_LIMIT_MB = 600
STORY = str(recording_path("story"))
CASES = {
    "3-rounds-720p.gif": [STORY, "--round", "3"],
    "3-rounds-2160p.gif": [STORY, "--round", "3", "--size", "3840x2160"],
    "tour.pdf": ["tour"],
    "tour.html": ["tour"],
}
# The child reports its own high-water mark, which sampling from outside could miss.
MEASURED = f"""
import runpy, sys, psutil
try:
    runpy.run_path({str(MAIN)!r}, run_name="__main__")
finally:
    if sys.platform == "win32":
        peak = psutil.Process().memory_info().peak_wset
    else:
        import resource
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(peak, sum(psutil.Process().cpu_times()[:2]))
"""


def measure(arguments: list[str], path: Path) -> tuple[float, float]:
    """The peak in megabytes, and the seconds of processor time."""
    command = [sys.executable, "-c", MEASURED, "export", *arguments, "--to", str(path)]
    peak, seconds = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
    return int(peak) / MEGABYTE, float(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="Write the files here, to look at them.")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    too_large = False
    print("| export | peak memory | processor time | file |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            path = (options.keep or Path(scratch)) / name
            peak, seconds = measure(CASES[name], path)
            print(f"| {name} | {peak:.0f} MB | {seconds:.1f} s | {path.stat().st_size / MEGABYTE:.2f} MB |", flush=True)
            too_large |= path.suffix == ".gif" and peak >= GIF_LIMIT_MB
    return int(too_large)


if __name__ == "__main__":
    sys.exit(main())
