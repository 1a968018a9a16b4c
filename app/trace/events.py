"""What a run consists of. Each event is one line of the trace file; docs/file-formats.md has the fields."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from draftscope.app.settings.messages import Message
from draftscope.app.settings.schema import Settings

FORMAT = "draftscope-trace"
FORMAT_VERSION = 3
UNKNOWN_TOKEN = -1  # a rejected guess whose text a server doesn't tell
UNNAMED_MODEL = "the server's model"  # where neither the request nor the reply names one
MAX_GUESSES = 256  # in a round; other engines guess further than ours
MAX_TAPS = 64
MAX_STEPS = 400  # of a user's rule in one round
MAX_PRINTED = 4_000  # characters in one round

Token = Annotated[int, Meta(ge=0, lt=2**31)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]
Stop = Literal["eos", "length", "context", "cancelled", "error"]
UNFINISHED_STOPS: tuple[Stop, ...] = ("cancelled", "error")
# What a trace may lack, if another engine did the decoding. docs/file-formats.md says what then stands in.
Detail = Literal[
    "guesses",
    "guess text",
    "tokens",
    "token counts",
    "token ids",
    "prompt",
    "probabilities",
    "phase times",
    "times",
    "caches",
    "temperature",
    "seed",
]
# What a stream's arrival times showed, where its server tells no rounds. docs/file-formats.md has the meanings.
Arrivals = Literal["rounds", "singly", "at once", "buffered", "uneven", "gathered", "too few"]
# What the check made of a user's rule. `sampled`: it found no bias, but couldn't walk every branch.
Checked = Literal["exact", "sampled", "failed", "unchecked"]


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """The base of all that a trace stores."""


class Tagged(Record, frozen=True, tag_field="event", tag=str.lower):
    """The base of the events. A line's `event` field is the class's name in lower case."""


class ModelInfo(Record, frozen=True):
    """What a trace records of a target or a drafter."""

    name: str
    kernel: str = ""
    memory_bytes: Count = 0
    layers: Annotated[int, Meta(ge=0, le=10_000)] = 0  # 0 where it isn't known
    parameters: Count = 0
    rounding_margin: Amount | None = None  # how far a wide pass and a single one can differ, if that was measured
    notes: tuple[str, ...] = ()  # such as what its checkpoint asks for and doesn't get
    experts: Count = 0  # routed ones in a layer, if it is a mixture
    dtype: str = "float32"  # of its activations
    # A drafter's: the target's layers whose inputs it reads, from 0. Their number stands for the last one's output.
    taps: Annotated[tuple[Annotated[int, Meta(ge=0, le=10_000)], ...], Meta(max_length=MAX_TAPS)] = ()
    block_size: Annotated[int, Meta(ge=0, le=4096)] = 0  # the last token and the masks that one pass of DFlash fills


class Parent(Record, frozen=True):
    """The run from which a branch was made."""

    run_id: str
    rounds: Count  # copied from the parent before this run took over


class Chat(Record, frozen=True):
    """Ties the runs of one conversation together. Its earlier turns are in the settings' `history`."""

    id: str
    turn: Count  # from 1


class Replayed(Record, frozen=True):
    """The run whose text a replay forced through a drafter. The guesses are the replay's, and not that run's."""

    run_id: str
    on_server: bool = False


class OwnRule(Record, frozen=True):
    """The user's code that judged a run: a rule file, or a whole loop that was recorded."""

    name: str  # the file's, without its folder, or the loop's
    source: str = ""  # only ever shown, never run
    checked: Checked = "unchecked"
    finding: str = ""  # the check's, in a sentence


class Header(Tagged, frozen=True):
    """A trace's first event: what was run, with what, and on which machine."""

    format: str
    version: int
    app_version: str
    run_id: str
    created: str
    machine: str
    settings: Settings
    target: ModelInfo
    drafter: ModelInfo
    vocabulary_size: Annotated[int, Meta(ge=1, lt=2**31)]
    prompt_ids: Annotated[list[Token], Meta(min_length=1)]
    parent: Parent | None = None
    title: str = ""
    chat: Chat | None = None
    lacks: tuple[Detail, ...] = ()
    # In a trace shared with a lesson, how many of the first `prompt_ids` were replaced by a stand-in,
    # since they held the system message or earlier turns.
    withheld: Count = 0
    thinking: bool | None = None  # None if the model has no such switch, or a server doesn't tell
    own_rule: OwnRule | None = None  # if the settings' rule is `custom`
    label: str = ""  # the user's name for the way in which a watched server was set up
    replayed: Replayed | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.target.notes, *self.drafter.notes)


class Pieces(Tagged, frozen=True):
    """The bytes of tokens that the next events mention: as text, or as numbers where they aren't valid UTF-8."""

    pieces: dict[int, str | list[Annotated[int, Meta(ge=0, le=255)]]]
    special: tuple[Token, ...] = ()


class Odds(Record, frozen=True):
    """The likeliest tokens of a distribution, most likely first."""

    tokens: list[Token]
    probabilities: list[Probability]


class Guess(Record, frozen=True):
    """A token that the drafter proposed."""

    token: Annotated[int, Meta(ge=UNKNOWN_TOKEN, lt=2**31)]
    parent: int  # an earlier guess of the round, or -1 for the last committed token
    q: Probability | None = None
    drawn: bool = False  # from q, as opposed to picked
    odds: Odds | None = None
    source: Count | None = None  # where in the prompt and output it was copied from


class Output(Record, frozen=True):
    """What the target made of one position. Its own choice is first among the candidates."""

    tokens: Annotated[list[Annotated[int, Meta(ge=UNKNOWN_TOKEN, lt=2**31)]], Meta(min_length=1)]
    p: list[Probability]  # empty if the trace lacks probabilities
    entropy: Amount  # in bits
    margin: Amount | None = None  # between the two best scores
    q: list[Probability] | None = None

    def p_of(self, token: int) -> float | None:
        return self.p[self.tokens.index(token)] if self.p and token in self.tokens else None


class Verdict(Record, frozen=True):
    """Whether one guess was accepted, and the figures that decided it."""

    guess: Count
    accepted: bool
    p: Probability | None  # after any rejected siblings were taken out
    draw: Probability | None = None  # only if it was compared with min(1, scale × p / q)
    scale: Amount = 1.0


class Prefix(Record, frozen=True):
    """Block verification's test of the guesses up to one of them. The longest prefix that passes is kept."""

    weight: Probability  # min(1, the weight before × p / q)
    chance: Probability
    draw: Probability  # it passes if this is below the chance


class Step(Record, frozen=True):
    """One line that a user's rule ran."""

    line: Count  # of its source, from 1
    values: tuple[tuple[str, str], ...] = ()  # the variables that the line changed, each with its value as text
    printed: str = ""


class Choice(Record, frozen=True):
    """A token that the target supplied itself."""

    token: Token
    p: Probability | None
    draw: Probability | None = None
    residual: Odds | None = None  # what a sampled correction was drawn from
    tokens: Count = 1  # that the engine counted in it, where it is a whole chunk of a stream


class CacheLengths(Record, frozen=True, array_like=True):
    """The lengths of the two models' KV caches."""

    target: Count
    drafter: Count | None


class Prefill(Tagged, frozen=True):
    """The pass over the prompt, which gives the first token.

    A loop may check its first guesses in that same pass. The pass is then its first round, and this has no token.
    """

    output: Output | None
    choice: Choice | None
    seconds: Amount
    caches: CacheLengths
    reused: Count = 0  # tokens of the prompt that were still in the KV cache from the turn before


class Recalled(Record, frozen=True):
    """The place in another run's text from which a lookup copied a round's guesses."""

    run_id: str
    name: str  # as the library has it
    part: Literal["prompt", "reply"]
    before: str = ""  # the text there, up to the first guess


class Drafted(Tagged, frozen=True):
    """A round's first event: the drafter's guesses."""

    drafter: str
    guesses: Annotated[list[Guess], Meta(max_length=MAX_GUESSES)]
    seconds: Amount
    caches: CacheLengths
    note: str = ""
    merged: bool = False  # several of a server's rounds that arrived as one
    printed: str = ""  # by a user's drafter
    inferred: bool = False  # from arrival times, so it has only the guesses that were accepted
    untimed: bool = False  # it arrived with a server's first token, so its time is in the prefill's
    recalled: Recalled | None = None


class Verified(Tagged, frozen=True):
    """A round's second event: the target's pass over the guesses."""

    outputs: list[Output]  # after the last committed token, then after each guess
    seconds: Amount
    caches: CacheLengths


class Judged(Tagged, frozen=True):
    """A round's third event: the verdicts, and the target's own token."""

    verdicts: list[Verdict]
    choice: Choice | None  # none if an accepted guess ended the text, or a user's rule added no token
    seconds: Amount
    prefixes: Annotated[tuple[Prefix, ...], Meta(max_length=MAX_GUESSES)] = ()  # one for each guess, or none
    steps: Annotated[tuple[Step, ...], Meta(max_length=MAX_STEPS)] = ()


class Committed(Tagged, frozen=True):
    """A round's last event: the KV caches are rolled back to what was kept."""

    seconds: Amount
    caches: CacheLengths


class EngineTotals(Record, frozen=True):
    """What another engine tells of a whole reply, whether or not it showed the rounds."""

    tokens: Count | None = None
    drafted: Count | None = None
    accepted: Count | None = None  # with any that lie past the reply's end
    rounds: Count | None = None
    timed_tokens: Count | None = None  # those written in `seconds`, which begin after the first
    seconds: Amount | None = None
    prefill_s: Amount | None = None
    speculates: bool | None = None  # whether a drafter was switched on, even if it made no guess


class End(Tagged, frozen=True):
    """The end of a run: why it stopped, and its text."""

    stop: Stop
    text: str
    message: str = ""
    totals: EngineTotals | None = None
    reply: Message | None = None  # where a server told the text's reasoning or tool calls apart
    users: Amount | None = None  # the relay's requests that the server worked on meanwhile, on average and with this
    arrivals: Arrivals | None = None


class Paired(Tagged, frozen=True):
    """One pass of plain decoding, timed straight after a round, so that both feel the same drift."""

    seconds: Amount
    stand_in: bool = False  # timed apart from the rounds: enough to draw with, but not to report a speed-up


class Widths(Tagged, frozen=True):
    """What a pass of the target over so many tokens costs on this machine, in single passes."""

    costs: Annotated[dict[Annotated[int, Meta(ge=1, le=4096)], Amount], Meta(min_length=1, max_length=64)]
    from_lab: bool = False  # timed in the lab on the same machine, and not just before this run


class Baseline(Tagged, frozen=True):
    """Plain decoding of the same prompt: its tokens and their times."""

    token_ids: Annotated[list[Token], Meta(min_length=1)]
    prefill_s: Amount
    seconds: list[Amount]  # for each token after the first
    tokens_per_s: Amount | None = None  # of a server's plain run, whose tokens here may be whole chunks


Event = Header | Pieces | Prefill | Drafted | Verified | Judged | Committed | End | Paired | Widths | Baseline
