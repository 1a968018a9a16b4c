"""Draftscope's speed-up, and its speed beside llama-server on the same GGUF files. Run nothing else meanwhile.

    python -m scripts.peers --llama-server PATH --target FILE --draft-model FILE --out docs/peers.jsonl

A timing that the file already has isn't taken again, so a stopped run goes on.

screening  every setting of llama-server, briefly and once
writing    Draftscope and the screening's winners, in turns on each benchmark prompt
reading    a long prompt, by Draftscope and by plain llama-server
held-out   the same as writing, on prompts that nothing was tuned on
"""

import argparse
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec.structs import replace

from draftscope.app.engine.engine import Engine
from draftscope.app.engine.plan import resolve
from draftscope.app.engine.request import Request
from draftscope.app.experiments.request import BENCHMARK_TOKENS
from draftscope.app.models.gguf.format import GGUF
from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer
from draftscope.app.settings.prompts import Prompt, benchmark_prompts
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.events import Prefill
from scripts import peer_server as peers
from scripts.model_options import add_model_options, chosen_settings, held_out_prompts
from scripts.peer_timings import OURS, PeerTiming, medians, read_timings

PARTS = ("screening", "writing", "reading", "held-out")

_BRIEF_TOKENS = 40  # for screening, and for plain decoding, whose speed is the same for any text
# The kinds of prompt that are screened, and those for which each picks a setting.
_SCREENED = {"code": ("code", "maths"), "edit": ("edit",), "story": ("explain", "story")}


def finalists(timings: list[PeerTiming]) -> dict[str, set[str]]:
    """The settings that pass the screening, and the kinds of prompt that they get.

    The best setting of each way to decode gets every kind of prompt, and a kind's own winner gets that.
    """
    screened = {
        name: {kind: speed for (kind, _), speed in own.items()} for name, own in medians(timings, "screening").items()
    }
    means = {name: fmean(speeds.values()) for name, speeds in screened.items()}
    ways = ([name for name in means if way in name] for way in ("plain", "n-gram", "draft"))
    best = (max(names, key=means.__getitem__) for names in ways)
    chosen = {name: {kind for kinds in _SCREENED.values() for kind in kinds} for name in best}
    for kind, kinds in _SCREENED.items():
        _, winner = max((speeds.get(kind, means[name]), name) for name, speeds in screened.items())
        chosen.setdefault(winner, set()).update(kinds)
    return chosen


class PeerBenchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._engine = Engine()
        self._settings = chosen_settings(options)
        self._brief = min(options.tokens, _BRIEF_TOKENS)
        plan = resolve(self._settings, Monitor())
        self._vocabulary = self._engine.load(plan, Monitor()).target.vocabulary
        target, draft = (Path(str(GGUF.location(name))) for name in plan.names)
        self._llama = peers.llama_settings(str(target), [draft, *options.other_drafts])
        self._prompts = benchmark_prompts()[: options.prompts]

    def _ids(self, prompt: Prompt) -> list[int]:
        return self._vocabulary.encode_prompt(prompt.applied_to(self._settings)).ids

    def _take(self, blank: PeerTiming, measure: Callable[[PeerTiming], PeerTiming]) -> None:
        def key(timing: PeerTiming) -> tuple[object, ...]:
            return timing.part, timing.engine, timing.prompt, timing.repeat

        if key(blank) not in map(key, read_timings(self._options.out)):
            line = msgspec.json.encode(measure(blank))
            with self._options.out.open("ab") as file:
                file.write(line + b"\n")
            print(line.decode(), flush=True)

    def _servers(self, stack: ExitStack) -> Callable[[str], LaunchedServer]:
        """A function that gives a server by name. Each starts when it is first needed, and then idles between turns."""
        return cache(
            lambda name: stack.enter_context(peers.llama_server(self._options.llama_server, self._llama[name]))
        )

    def _ours(self, prompt: Prompt, blank: PeerTiming) -> PeerTiming:
        """Times a run with a plain pass after each round.

        In the first repeat, plain decoding then goes on to its end.
        """
        skip = threading.Event()
        if blank.repeat:
            skip.set()
        trace = self._engine.trace(Request(prompt.applied_to(self._settings), True, skip), Monitor())
        frame = last_frame(trace)
        facts = {"plain_tokens_per_s": trace.plain_speed, "same_output": frame.same_as_plain}
        return replace(blank, tokens_per_s=frame.totals.tokens_per_s, note=trace.header.machine, **facts)

    def _theirs(self, servers: Callable[[str], LaunchedServer], prompt: Prompt, blank: PeerTiming) -> PeerTiming:
        brief = blank.part == "screening" or blank.engine.endswith("plain")
        tokens = self._brief if brief else self._options.tokens
        return replace(blank, tokens_per_s=peers.llama_writing_speed(servers(blank.engine), self._ids(prompt), tokens))

    def screening(self) -> None:
        firsts = {prompt.kind: (place, prompt) for place, prompt in reversed([*enumerate(self._prompts)])}
        prompts = [firsts[kind] for kind in _SCREENED if kind in firsts]
        for name in self._llama:
            with ExitStack() as stack:
                servers = self._servers(stack)
                for place, prompt in prompts[:1] if name.endswith("plain") else prompts:
                    self._take(
                        PeerTiming("screening", name, prompt.kind, place, 0, 0), partial(self._theirs, servers, prompt)
                    )

    def _in_turns(self, part: str, prompts: list[Prompt]) -> None:
        rivals = finalists(read_timings(self._options.out))
        with ExitStack() as stack:
            servers = self._servers(stack)
            for repeat in range(self._options.repeats):
                for place, prompt in enumerate(prompts):
                    blank = PeerTiming(part, OURS, prompt.kind, place, repeat, 0)
                    self._take(blank, partial(self._ours, prompt))
                    for name in (name for name, kinds in rivals.items() if prompt.kind in kinds):
                        self._take(replace(blank, engine=name), partial(self._theirs, servers, prompt))

    def writing(self) -> None:
        self.screening()
        self._in_turns("writing", self._prompts)

    def held_out(self) -> None:
        self.screening()
        self._in_turns("held-out", held_out_prompts()[: self._options.prompts])

    def reading(self) -> None:
        """Times the prefill of a long prompt. Our time includes the draft model's."""
        words = self._vocabulary.encode(" ".join(prompt.text for prompt in benchmark_prompts() * 4))
        text = self._vocabulary.decode(words[: self._options.long_prompt])
        ids = self._vocabulary.encode(text)
        settings = replace(self._settings, prompt=text, raw=True, max_new_tokens=1)

        def ours(blank: PeerTiming) -> PeerTiming:
            trace = self._engine.trace(Request(settings), Monitor())
            seconds = next(event.seconds for event in trace.events if isinstance(event, Prefill))
            return replace(blank, tokens_per_s=len(trace.header.prompt_ids) / seconds)

        def theirs(blank: PeerTiming) -> PeerTiming:
            return replace(blank, tokens_per_s=peers.llama_reading_speed(servers(blank.engine), ids))

        with ExitStack() as stack:
            servers = self._servers(stack)
            for repeat in range(self._options.repeats):
                for name, measure in ((OURS, ours), ("llama-server, plain", theirs)):
                    self._take(PeerTiming("reading", name, f"{len(ids)} tokens", 0, repeat, 0), measure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--llama-server", "--out"):
        parser.add_argument(option, type=Path, required=True)
    add_model_options(parser)
    parser.add_argument("--other-drafts", type=Path, nargs="+", default=[], help="that llama-server may also choose")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    for option, default in (
        ("--repeats", 3),
        ("--tokens", BENCHMARK_TOKENS),
        ("--prompts", 10),
        ("--long-prompt", 512),
    ):
        parser.add_argument(option, type=int, default=default)
    options = parser.parse_args()
    comparison = PeerBenchmark(options)
    for part in options.parts:
        getattr(comparison, part.replace("-", "_"))()


if __name__ == "__main__":
    main()
