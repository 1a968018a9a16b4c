"""Reads a trace's text in a model's vocabulary: by its ids, else by its stream's pieces, and only then afresh."""

from collections.abc import Sequence
from typing import NoReturn

from draftscope.app.analysis.labels import quoted, short_name
from draftscope.app.decoding.model import Vocabulary
from draftscope.app.engine.replay.cutting import Cutter
from draftscope.app.engine.replay.text import KnownText, ended_by_itself, has_single_tokens, tells_ids, tells_prompt
from draftscope.app.engine.replay.turn import begun_answer, encoded_prompt, marked_reply
from draftscope.app.errors import BadInputError
from draftscope.app.trace.ids import told_id
from draftscope.app.trace.trace import Trace

_PADDING = 1.05  # how much wider than its tokenizer a model's output layer may be
_ODD_SHARE = 0.05  # of one family's tokens may differ: added ones, and those that a parser has trimmed
_ODD_TOKENS = 2

_CUT_AFRESH = "The trace doesn't show its tokens, so {name}'s tokenizer cut the text. It has to be the target's."
_UNMARKED = "The server took the marks of reasoning and tool calls out of this reply, so the replay has none."
_TEMPLATED = "The server didn't tell the prompt's tokens, so they come from {name}'s chat template."
_WITHHELD = "This run was shared without its system message and earlier turns, so the drafter didn't see them."


class _Reader:
    def __init__(self, trace: Trace, vocabulary: Vocabulary, end_tokens: frozenset[int]) -> None:
        self._trace = trace
        self._vocabulary = vocabulary
        self._end_tokens = end_tokens
        self._cutter = Cutter(vocabulary)
        self._name = short_name(vocabulary.name)
        self.notes: list[str] = []

    def _refuse(self, evidence: str) -> NoReturn:
        raise BadInputError(
            f"{self._name} has another tokenizer than {short_name(self._trace.header.target.name)}: {evidence}. "
            "A model of another family can't draft for it. Choose one of its own family, or `lookup`."
        )

    def check_family(self) -> None:
        trace = self._trace
        vocabulary = self._vocabulary
        told_size = trace.header.vocabulary_size  # 1 if a server doesn't tell
        if told_size > 1 and not 1 / _PADDING <= told_size / vocabulary.size <= _PADDING and "prompt" in trace.lacks:
            self._refuse(f"they have {vocabulary.size:,} and {told_size:,} tokens")
        used = {*(trace.header.prompt_ids if tells_prompt(trace) else ()), *(trace.tokens if tells_ids(trace) else ())}
        told = sorted(token for token in used if told_id(token) is not None)
        if told and told[-1] >= _PADDING * vocabulary.size:
            self._refuse(f"it has no token {told[-1]}")
        ordinary = [token for token in told if token not in trace.special]
        odd = [token for token in ordinary if vocabulary.piece(token) != trace.pieces[token]]
        if _are_many(odd, ordinary):
            pieces = (quoted(piece) for piece in (vocabulary.piece(odd[0]), trace.pieces[odd[0]]))
            self._refuse("id {} is {} in one and {} in the other".format(odd[0], *pieces))
        if has_single_tokens(trace) and not (tells_ids(trace) or (trace.end and trace.end.reply)):
            self._check_pieces()

    def _check_pieces(self) -> None:
        """A server joins the tokens that end inside a character, so only ASCII tells."""
        pieces = map(self._trace.pieces.__getitem__, dict.fromkeys(self._trace.tokens[1:]))
        plain = [piece for piece in pieces if piece and piece.isascii()]
        odd = [piece for piece in plain if piece not in self._cutter.ids]
        if _are_many(odd, plain):
            self._refuse(f"it has no token {quoted(odd[0])}, and lacks {len(odd) - 1:,} more of this reply's")

    def _cut(self, text: bytes) -> list[int]:
        tokens = self._cutter.cut(text)
        if tokens is None:
            self._refuse(f"it can't spell {quoted(text[:40])}")
        return tokens

    def _followed(self, tokens: Sequence[int], by_id: bool) -> list[int]:
        """Keeps every boundary. A blank was counted but never sent, and its bytes came with the next piece."""
        followed = []
        for token in tokens:
            piece = self._trace.pieces[token]
            if by_id and told_id(token) is not None:
                followed.append(token)
            elif piece in self._cutter.ids:
                followed.append(self._cutter.ids[piece])
            elif piece:
                followed += self._cut(piece)
        return followed

    def prompt(self) -> list[int]:
        header = self._trace.header
        if tells_prompt(self._trace):
            return self._followed(header.prompt_ids, by_id=True)
        encoded = encoded_prompt(header.settings, self._vocabulary)
        if not encoded.ids:
            raise BadInputError("This run's prompt isn't in its trace, so a drafter has nothing to start from.")
        if header.withheld:
            self.notes.append(_WITHHELD)
        elif self._vocabulary.template and not header.settings.raw and self._vocabulary.name != header.target.name:
            self.notes.append(_TEMPLATED.format(name=self._name))
        self.notes += encoded.notes
        return encoded.ids

    def _streamed(self) -> list[int]:
        trace = self._trace
        begun = begun_answer(trace.header.settings).encode()
        whole = b"".join(map(trace.pieces.__getitem__, trace.tokens))
        first = trace.pieces[trace.tokens[0]]
        if has_single_tokens(trace):
            # llama-server repeats a begun answer in its first chunk.
            return self._cut(first.removeprefix(begun)) + self._followed(trace.tokens[1:], by_id=False)
        afresh = self._cut(whole.removeprefix(begun))
        followed = self._followed(trace.tokens, by_id=False)
        singles = sum(trace.pieces[token] in self._cutter.ids for token in trace.tokens)
        if singles == len(trace.tokens) and len(followed) <= len(afresh) * (1 + _ODD_SHARE):  # and not letters
            return followed
        self.notes.append(_CUT_AFRESH.format(name=self._name))
        return afresh

    def _untold_reply(self) -> list[int]:
        trace = self._trace
        if trace.end and trace.end.reply:
            if marked := marked_reply(trace, self._vocabulary, self._end_tokens):
                return self._cut(marked)
            self.notes.append(_UNMARKED)
        return self._streamed()

    def reply(self, prompt: Sequence[int]) -> list[int]:
        if tells_ids(self._trace):
            return self._followed(self._trace.tokens, by_id=True)
        reply = self._untold_reply()
        if ended_by_itself(self._trace) and self._end_tokens.isdisjoint(reply[-1:]):
            # It is never sent. Of several, it is the one that closes the prompt's turns.
            closing = [token for token in prompt if token in self._end_tokens]
            reply += closing[-1:] or sorted(self._end_tokens)[:1]
        if not reply:
            raise BadInputError("This run has no text to replay.")
        return reply


def _are_many(odd: Sequence[object], whole: Sequence[object]) -> bool:
    return len(odd) > max(_ODD_TOKENS, _ODD_SHARE * len(whole)) or 0 < len(odd) == len(whole)


def read_in(trace: Trace, vocabulary: Vocabulary, end_tokens: frozenset[int]) -> KnownText:
    """Refuses the vocabulary of another family, as far as the trace can tell it."""
    reader = _Reader(trace, vocabulary, end_tokens)
    reader.check_family()
    prompt = reader.prompt()
    reply = reader.reply(prompt)
    if ended_by_itself(trace) and tells_ids(trace):
        end_tokens |= {reply[-1]} & trace.special
    return KnownText(vocabulary, prompt, reply, end_tokens, tuple(reader.notes))
