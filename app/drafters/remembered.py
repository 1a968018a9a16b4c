"""The texts of earlier runs, as a lookup's memory keeps them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from draftscope.app.trace.trace import Trace

MOST_TOKENS = 65_536
_CHARACTERS_A_TOKEN = 4  # of a prompt whose tokens aren't known


@dataclass(frozen=True, eq=False)
class Remembered:
    """A finished run's prompt and reply. Its ids mean only what its own `pieces` say."""

    run_id: str
    name: str
    pieces: Mapping[int, bytes]
    special: frozenset[int]
    prompt: Sequence[int] | str  # its messages' text, if a server didn't tell its tokens
    reply: Sequence[int]
    in_chunks: bool = False  # each of the reply's ids stands for a chunk, which may hold several tokens

    @classmethod
    def of(cls, trace: Trace, name: str) -> "Remembered":
        header = trace.header
        prompt = header.settings.raw_prompt if "prompt" in trace.lacks else header.prompt_ids[header.withheld :]
        special = frozenset(trace.special)
        return cls(header.run_id, name, trace.pieces, special, prompt, trace.tokens, "tokens" in trace.lacks)

    @property
    def size(self) -> int:
        """In tokens, more or less."""
        prompt = len(self.prompt) // _CHARACTERS_A_TOKEN if isinstance(self.prompt, str) else len(self.prompt)
        return prompt + len(self.reply)

    def text_of(self, tokens: Sequence[int] | str) -> str:
        if isinstance(tokens, str):
            return tokens
        return b"".join(self.pieces[token] for token in tokens if token not in self.special).decode(errors="replace")


Memory = tuple[Remembered, ...]  # the oldest first


def latest_that_fit(runs: Iterable[Remembered]) -> Memory:
    """Takes runs, the latest first, until the memory is full. Gives them with the oldest first."""
    kept = []
    room = MOST_TOKENS
    for run in runs:
        kept.append(run)
        room -= run.size
        if room <= 0:
            break
    return tuple(reversed(kept))
