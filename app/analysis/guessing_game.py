"""You be the drafter: the audience's guesses, judged by what the target wrote."""

import random
import re
from typing import NamedTuple

import msgspec

from draftscope.app.analysis.contrast import contrasted
from draftscope.app.analysis.fidelity import Fidelity, fidelity_of, is_users
from draftscope.app.analysis.labels import counted
from draftscope.app.analysis.scene import Scene, Values
from draftscope.app.analysis.spacing import with_intended_space
from draftscope.app.analysis.token_labels import token_of
from draftscope.app.drafters.typed import TYPED
from draftscope.app.trace.cursor import Frame
from draftscope.app.trace.events import UNKNOWN_TOKEN
from draftscope.app.trace.rounds import Fate
from draftscope.app.trace.trace import Trace

TURNS = "your-turns"  # among the scene's values
OPTIONS = 4

_LONGEST_GUESS = 200  # in characters
_WORDS = re.compile(r"\s*\w+|\s*\S")


class Turn(NamedTuple):
    """A turn of the game, as it is kept in the scene's values."""

    anchor: int  # where the cursor's round began
    start: int  # the position of the first guessed token
    guess: str | int  # the text, or the token


class Play(NamedTuple):
    start: int
    accepted: int  # tokens
    wrong: bytes | None = None
    wrong_token: int = UNKNOWN_TOKEN
    discarded: tuple[bytes, ...] = ()
    unjudged: bytes = b""  # what reached past the end of the recording
    supplied: bool = False  # whether the target added a token of its own
    options: int = 0  # how many there were to pick from; 0 if it was typed

    @property
    def end(self) -> int:
        return self.start + self.accepted + self.supplied

    @property
    def judged(self) -> int:
        return self.accepted + (self.wrong is not None)


class Score(NamedTuple):
    right: float
    judged: int

    @property
    def share(self) -> float | None:
        return self.right / self.judged if self.judged else None


class Game(NamedTuple):
    position: int  # of the token to guess next
    last: Play | None
    plays: tuple[Play, ...]  # those that count: a position's first try

    @property
    def score(self) -> Score:
        return Score(sum(play.accepted for play in self.plays), sum(play.judged for play in self.plays))


def _anchor(frame: Frame) -> int:
    return frame.trace.tokens_after(max(0, frame.round_index)) if frame.trace.tokens else 0


def options_at(trace: Trace, position: int) -> list[int]:
    """The target's own likeliest tokens there, the written one among them, in an order that tells nothing."""
    if not 0 <= position < len(trace.tokens):
        return []
    output = trace.output_behind(trace.locate(position))
    likely = [token for token in output.tokens if trace.pieces.get(token)] if output else []
    options = sorted(list(dict.fromkeys([trace.tokens[position], *likely]))[:OPTIONS])
    random.Random(f"{position} {options}").shuffle(options)
    return options if len(options) > 1 else []


def _judge_typed(trace: Trace, start: int, text: str) -> Play:
    ahead = trace.tokens[start : start + _LONGEST_GUESS]
    before = trace.text_of(trace.tokens[max(0, start - 8) : start])
    typed = with_intended_space(text.rstrip(), before, trace.text_of(ahead)).encode(errors="replace")
    ends = [0]
    for token in ahead:
        piece = trace.pieces[token]
        if not piece or not typed.startswith(piece, ends[-1]):
            break
        ends.append(ends[-1] + len(piece))

    def splits_word(offset: int) -> bool:
        within_character = typed[offset] & 0xC0 == 0x80
        return within_character or typed[offset - 1 : offset + 1].isalpha()

    if ends[-1] < len(typed) and len(ends) > len(ahead):
        return Play(start, len(ahead), unjudged=typed[ends[-1] :])
    while 0 < ends[-1] < len(typed) and splits_word(ends[-1]):  # " there" earns nothing for beginning like " the"
        ends.pop()
    accepted = len(ends) - 1
    wrong, *discarded = [word.encode() for word in _WORDS.findall(typed[ends[-1] :].decode(errors="replace"))] or [b""]
    return Play(start, accepted, wrong or None, discarded=tuple(discarded), supplied=accepted < len(ahead))


def judge(trace: Trace, turn: Turn) -> Play:
    if isinstance(turn.guess, str):
        return _judge_typed(trace, turn.start, turn.guess)
    options = len(options_at(trace, turn.start))
    if turn.guess == trace.tokens[turn.start]:
        return Play(turn.start, 1, options=options)
    return Play(turn.start, 0, trace.pieces.get(turn.guess, b""), turn.guess, supplied=True, options=options)


def _turns(scene: Scene) -> list[Turn]:
    try:
        turns = msgspec.json.decode(scene.text(TURNS) or "[]", type=list[Turn])
    except msgspec.DecodeError:  # a lesson may set any value
        return []
    written = len(scene.frame.trace.tokens)
    return [turn for turn in turns if 0 <= turn.start < written + isinstance(turn.guess, str)]


def _live_plays(frame: Frame) -> list[Play]:
    """Typed guesses that the model itself judged."""
    plays = []
    trace = frame.trace
    for index, round_ in enumerate(trace.rounds[: frame.judged_rounds]):
        if round_.drafted.drafter == TYPED.name:
            missed = [guess.token for guess in round_.guesses[len(round_.path) :]] if round_.rejected else []
            play = Play(trace.tokens_after(index), len(round_.path), supplied=len(round_.emitted) > len(round_.path))
            if missed:
                wrong, *discarded = (trace.pieces[token] for token in missed)
                play = play._replace(wrong=wrong, wrong_token=missed[0], discarded=tuple(discarded))
            plays.append(play)
    return plays


def game_at(scene: Scene) -> Game:
    frame = scene.frame
    turns = _turns(scene)
    live = _live_plays(frame)
    own = [judge(frame.trace, turn) for turn in turns]
    anchor = _anchor(frame)
    last = own[-1] if turns and turns[-1].anchor == anchor else live[-1] if live and live[-1].start == anchor else None
    counting: list[Play] = []
    revealed: set[int] = set()
    for play in [*live, *own]:
        if play.start not in revealed:
            counting.append(play)
        revealed.update(range(play.start, play.end))
    return Game(last.end if last else anchor, last, tuple(counting))


def _with_turn(scene: Scene, guess: str | int) -> Values:
    turn = Turn(_anchor(scene.frame), game_at(scene).position, guess)
    return {TURNS: msgspec.json.encode([*_turns(scene), turn]).decode()}


def type_guess(scene: Scene, text: str) -> Values:
    text = text[:_LONGEST_GUESS].encode(errors="replace").decode()
    return _with_turn(scene, text) if text.strip() and scene.frame.trace.tokens else {}


def pick_option(scene: Scene, index: int) -> Values:
    options = options_at(scene.frame.trace, game_at(scene).position)
    return _with_turn(scene, options[index]) if index < len(options) else {}


def needs_model(scene: Scene, text: str) -> bool:
    """Whether a guess at the cursor's round is right as far as a run that was stopped early goes."""
    trace = scene.frame.trace
    anchor = _anchor(scene.frame)
    could_go_on = not trace.finished
    if not (could_go_on and trace.tokens and text.strip()) or trace.header.lacks:
        return False
    turns = _turns(scene)
    submitted = bool(turns) and turns[-1] == Turn(anchor, anchor, text[:_LONGEST_GUESS])
    return (submitted or game_at(scene).position == anchor) and bool(_judge_typed(trace, anchor, text).unjudged)


def drafter_score(trace: Trace) -> Score:
    """The drafter's score over the whole run. A tree's guesses at one position count as one."""
    if "guesses" in trace.header.lacks:
        return Score(0, 0)
    right = judged = 0
    for round_ in trace.rounds[: trace.whole_rounds]:
        if round_.guesses and round_.drafted.drafter != TYPED.name:
            right += len(round_.path)
            judged += len(round_.path) + (round_.output_fate(round_.final_row) is Fate.CORRECTION)
    return Score(right, judged)


def luck_score(trace: Trace, game: Game) -> Score | None:
    """What guessing at random would expect, with the player's own choices: those on offer, until a guess is made."""
    made = [(play.judged, play.options) for play in game.plays if play.judged]
    offered = made or [(1, len(options_at(trace, game.position)))]
    if trace.header.lacks and not all(options for _, options in offered):
        return None  # a server doesn't tell its vocabulary
    tries = [(count, options or trace.header.vocabulary_size) for count, options in offered]
    return Score(sum(count / choices for count, choices in tries), sum(count for count, _ in tries))


def _outcome(trace: Trace, play: Play) -> str:
    accepted = f"{counted(play.accepted, 'token')} accepted"
    if play.unjudged:
        ending = "the text ends here" if trace.end and trace.end.stop == "eos" else "the recording can't judge the rest"
        return f"{accepted}, and {ending}." if play.accepted else f"{ending.capitalize()}."
    if not play.supplied:
        return "Accepted!" if play.options else f"{accepted}!"
    token = trace.tokens[play.end - 1]
    if play.wrong is None:
        bonus = token_of(trace, trace.locate(play.end - 1)).quoted
        return f"{accepted}! One pass would check it all, and give {bonus} as a bonus."
    own, wrong = contrasted([trace.pieces[token], play.wrong], [token, play.wrong_token])
    verb = "wanted" if trace.header.settings.greedy else "drew"
    if "temperature" in trace.lacks:
        verb = "wrote"
    opening = f"{accepted}, then the" if play.accepted else "Rejected: the"
    if is_users(trace.header) or fidelity_of(trace.header) is not Fidelity.SAME:  # it may not be the target's token
        return f"{opening} text goes on with {own}, not {wrong}."
    return f"{opening} target {verb} {own}, not {wrong}. Its token goes in, so the text is unharmed."


def game_caption(scene: Scene) -> str:
    trace = scene.frame.trace
    game = game_at(scene)
    if game.last:
        return _outcome(trace, game.last)
    if not trace.tokens:
        return "The game begins once the target has written its first token."
    if game.position >= len(trace.tokens):
        return "The recorded text goes no further. The game is played at an earlier round."
    if fidelity_of(trace.header) is not Fidelity.SAME:
        return "How will the text go on? Guesses count up to the first that is wrong."
    return "What will the target write next? Guesses count up to the first that it rejects."
