"""Reading pip's output: how far it has got, and why it failed."""

import re

from draftscope.app.installing.lock import WAITING
from draftscope.app.progress import Progress, Stage

_DOWNLOAD = re.compile(r"Downloading (?:\S*/)?([\w.-]+?)-\d\S*(?<!\.metadata) \(([\d.]+ [kMG]B)\)")
_BYTES = re.compile(r"Progress (\d+) of (\d+)")
_UNPACKING = re.compile(r"Installing collected packages: (.+)")
_UNPACKED = re.compile(r"Unpacked (\d+)")
_BUILDING = re.compile(r"Building wheel for (\S+)")
_BUILD_STEP = re.compile(r"\[(\d+)/(\d+)\] |\[ *(\d+)%\] ")  # Ninja's and Make's
_KNOWN_FAILURES = {
    r"\[Errno 28\]|\[WinError 112\]": "the disk, or the folder for temporary files, is full",
    r"CERTIFICATE_VERIFY_FAILED": "the package index's certificate isn't trusted, perhaps because of a proxy",
    r"Retrying \(Retry\(total=0|incomplete-download": "the package index can't be reached; check the network",
    r"Windows Long Path support": "a path is too long for Windows; move the clone to a folder such as C:\\draftscope",
}


class PipProgress:
    def __init__(self) -> None:
        self.now = Progress("Looking up the packages")
        self._package = ""
        self._unpacking: list[str] = []

    def _unpack(self, done: int) -> Progress:
        total = len(self._unpacking)
        index = min(done, total - 1)
        return Progress(f"Unpacking {self._unpacking[index]}", index / total, f"package {index + 1} of {total}")

    def read(self, line: str) -> None:
        text = line.strip()
        if text == WAITING:
            self.now = Progress(WAITING, stage=Stage.WAITING)
        elif found := _DOWNLOAD.match(text):
            self._package = found[1].replace("_", "-")
            self.now = Progress(f"Downloading {self._package}", detail=found[2])
        elif (found := _BYTES.fullmatch(text)) and self._package and int(found[2]) >= 1e6:
            done = int(found[1])
            total = int(found[2])
            self.now = Progress(
                f"Downloading {self._package}", done / total, f"{done / 1e6:,.0f} of {total / 1e6:,.0f} MB"
            )
        elif text.startswith("Collecting "):
            self._package = ""
            if self.now.stage is Stage.WAITING:
                self.now = PipProgress().now
        elif found := _UNPACKING.match(line):  # indented, it is about a build's own tools
            self._unpacking = found[1].split(", ")
            self.now = self._unpack(0)
        elif (found := _UNPACKED.fullmatch(text)) and self._unpacking:
            self.now = self._unpack(int(found[1]))
        elif found := _BUILDING.match(text):
            self._package = found[1].replace("_", "-")
        elif found := _BUILD_STEP.match(text):
            share = int(found[3]) / 100 if found[3] else int(found[1]) / max(1, int(found[2]))
            self.now = Progress(f"Compiling {self._package}".strip(), min(1.0, share))


def cause_of_failure(output: str) -> str:
    for pattern, cause in _KNOWN_FAILURES.items():
        if re.search(pattern, output):
            return cause
    lines = output.strip().splitlines() or ["no output"]
    return next((line for line in lines if re.search(r"(?i)\berror\b", line)), lines[-1]).strip()[:300]
