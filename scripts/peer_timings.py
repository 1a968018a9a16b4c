"""The file that `scripts.peers` writes: one timing a line, appended as it is taken."""

from collections import defaultdict
from pathlib import Path
from statistics import median

import msgspec

OURS = "Draftscope, speculative"


class PeerTiming(msgspec.Struct, frozen=True, omit_defaults=True):
    part: str
    engine: str
    kind: str
    prompt: int  # its place in the part's prompts
    repeat: int
    tokens_per_s: float
    plain_tokens_per_s: float | None = None  # of the plain passes that took turns with the rounds
    same_output: bool | None = None  # if plain decoding ran to its end
    note: str = ""


def read_timings(path: Path) -> list[PeerTiming]:
    return msgspec.json.Decoder(PeerTiming).decode_lines(path.read_bytes()) if path.exists() else []


def medians(timings: list[PeerTiming], part: str) -> dict[str, dict[tuple[str, int], float]]:
    """Each engine's median speed, by the kind and place of the prompt."""
    speeds: dict[str, dict[tuple[str, int], list[float]]] = defaultdict(lambda: defaultdict(list))
    for timing in timings:
        if timing.part == part:
            speeds[timing.engine][timing.kind, timing.prompt].append(timing.tokens_per_s)
    return {engine: {prompt: median(each) for prompt, each in own.items()} for engine, own in speeds.items()}
