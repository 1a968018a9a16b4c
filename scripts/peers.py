"""Draftscope's speed-up, and its speed beside llama.cpp and transformers. Run nothing else meanwhile.

    python -m scripts.peers --llama-server PATH --target-gguf 'NAME-{}.gguf' --draft-gguf PATH --out docs/peers.jsonl

`{}` stands for F16, Q8_0 and Q4_K_M. A timing that the file already has isn't taken again, so a stopped run goes on.

screening     every llama.cpp setting, briefly and once
writing       Draftscope and the screening's winners, in turns on each benchmark prompt
reading       a long prompt, by Draftscope and by llama.cpp in F16
held-out      Draftscope on prompts that nothing was tuned on
transformers  only if named: once a prompt, in its fastest dtype
"""

import argparse
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, cached_property, partial
from pathlib import Path
from statistics import fmean

import msgspec
import torch
from msgspec.structs import replace

from draftscope.app.engine.engine import Engine
from draftscope.app.engine.request import Request
from draftscope.app.experiments.request import BENCHMARK_TOKENS
from draftscope.app.models.hub import download as hub
from draftscope.app.models.hub.tokenizer import HubVocabulary
from draftscope.app.progress import Monitor
from draftscope.app.servers.launch import LaunchedServer
from draftscope.app.settings.presets import preset_named
from draftscope.app.settings.prompts import Prompt, benchmark_prompts, read_prompts
from draftscope.app.trace.cursor import last_frame
from draftscope.app.trace.events import Prefill
from scripts import peer_engines as peers
from scripts.peer_timings import OURS, PeerTiming, medians, read_timings

PARTS = ("screening", "writing", "reading", "held-out", "transformers")

_BRIEF_TOKENS = 40  # for screening, and for plain decoding, whose speed is the same for any text
# The kinds of prompt that are screened, and those for which each picks a setting.
_SCREENED = {"code": ("code", "maths"), "edit": ("edit",), "story": ("explain", "story")}


def finalists(timings: list[PeerTiming]) -> dict[str, set[str]]:
    """The settings that pass the screening, and the kinds of prompt that they get.

    The best setting overall and the best plain one get every kind of prompt, and a kind's own winner gets that.
    """
    screened = {
        name: {kind: speed for (kind, _), speed in own.items()} for name, own in medians(timings, "screening").items()
    }
    means = {name: fmean(speeds.values()) for name, speeds in screened.items()}
    best = (max(names, key=means.__getitem__) for names in (means, [name for name in means if name.endswith("plain")]))
    chosen = {name: {kind for kinds in _SCREENED.values() for kind in kinds} for name in best}
    for kind, kinds in _SCREENED.items():
        _, winner = max((speeds.get(kind, means[name]), name) for name, speeds in screened.items())
        chosen.setdefault(winner, set()).update(kinds)
    return chosen


class PeerBenchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._engine = Engine()
        self._settings = replace(preset_named(options.preset).settings, max_new_tokens=options.tokens, device="cpu")
        self._brief = min(options.tokens, _BRIEF_TOKENS)
        self._llama = peers.llama_settings(options.target_gguf, options.draft_gguf)
        self._prompts = benchmark_prompts()[: options.prompts]

    @cached_property
    def _vocabulary(self) -> HubVocabulary:
        return HubVocabulary(self._settings.target, hub.fetch(self._settings.target, Monitor()))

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

    def _in_turns(self, part: str, prompts: list[Prompt], rivals: dict[str, set[str]]) -> None:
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
        self._in_turns("writing", self._prompts, finalists(read_timings(self._options.out)))

    def held_out(self) -> None:
        prompts = read_prompts(Path(__file__).with_name("held-out-prompts.json"))
        self._in_turns("held-out", prompts[: self._options.prompts], {})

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
                for name, measure in ((OURS, ours), ("llama.cpp F16, plain", theirs)):
                    self._take(PeerTiming("reading", name, f"{len(ids)} tokens", 0, repeat, 0), measure)

    def _with_transformers(self, mode: str, dtype: torch.dtype) -> None:
        model = peers.load_transformers(self._settings.target, dtype)
        assisted = mode == "assisted"
        assistant = peers.load_transformers(self._settings.draft_model, dtype) if assisted else None
        tokens = self._options.tokens if assisted else self._brief

        def measure(prompt: Prompt, blank: PeerTiming) -> PeerTiming:
            return replace(blank, tokens_per_s=peers.transformers_speed(model, assistant, self._ids(prompt), tokens))

        for place, prompt in enumerate(self._prompts):
            blank = PeerTiming("writing", f"transformers, {mode}", prompt.kind, place, 0, 0, note=str(dtype))
            self._take(blank, partial(measure, prompt))

    def transformers(self) -> None:
        self._engine.models.close()
        dtypes = peers.fastest_dtypes(self._settings.target, self._settings.draft_model, self._ids(self._prompts[0]))
        for mode, dtype in dtypes.items():
            self._with_transformers(mode, dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option in ("--llama-server", "--draft-gguf", "--out"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--target-gguf", required=True)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:-1])
    parser.add_argument("--preset", default="showcase")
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
