"""What tuning takes and gives. Plain data, so that the window can show it without torch."""

from enum import Enum
from typing import Any, NamedTuple

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from draftscope.app.analysis.labels import counted, short_name
from draftscope.app.analysis.theory import SMALLEST_GAIN
from draftscope.app.drafters.kind import DrafterKind
from draftscope.app.drafters.registry import kind_named
from draftscope.app.settings.prompts import Prompt
from draftscope.app.settings.schema import DEFAULT_RULE, NO_DRAFTER, Settings
from draftscope.app.tuning.conditions import Conditions, Sampling

DEFAULT_MINUTES = 5.0
MINUTES_LIMITS = (0.01, 1440)
USERS_LIMITS = (1, 64)
MODEL = "model"
LOOKUP = "lookup"
TUNE = "tune"  # as an experiment's name, in its results
TUNE_QUESTION = "Will it pay?"
FEWEST_TURNS = 3  # for an interval that means something
RECORDED_SETTINGS = (*Sampling.__struct_fields__, "raw", "thinking")  # what a saved chat brings along


class Outcome(Enum):
    """Whether speculation pays, the most hopeful answer first."""

    PAYS = "pays"
    CANT_TELL = "can't tell"
    DOESNT_PAY = "doesn't pay"


class RecordedPrompt(Prompt, frozen=True):
    """A saved chat."""

    settings: Settings = Settings()  # that it was run with
    tells_temperature: bool = True  # if not, the settings have the API's default


class TuneRequest(Struct, frozen=True):
    """Tuning as it is asked for."""

    settings: Settings  # the target, how it samples, and a draft model to try
    prompts: list[Prompt]
    minutes: float = DEFAULT_MINUTES
    llama_server: str = ""  # the user's binary; without it, Draftscope's own decoder is timed
    llama_arguments: tuple[str, ...] = ()  # the flags that they always give it, such as -ngl 99
    find_drafts: bool = True  # also try the draft models on this machine that fit
    folders: tuple[str, ...] = ()  # to look in, besides the usual ones and the target's own
    only_drafter: str = ""
    overrides: tuple[str, ...] = ()  # the settings that the user chose for saved chats too
    users: int = 1  # requests in flight at once

    @property
    def timed_settings(self) -> Settings:
        """The settings with the default rule, which is the one that other engines' flags can select."""
        return replace(self.settings, rule=DEFAULT_RULE, rule_file="")

    def settings_for(self, prompt: Prompt) -> Settings:
        settings = prompt.applied_to(self.timed_settings)
        if not isinstance(prompt, RecordedPrompt):
            return settings
        kept = (name for name in RECORDED_SETTINGS if name not in self.overrides)
        return replace(settings, **{name: getattr(prompt.settings, name) for name in kept})

    @property
    def sampling_notes(self) -> list[str]:
        notes = []
        untold = sum(isinstance(each, RecordedPrompt) and not each.tells_temperature for each in self.prompts)
        if untold and "temperature" not in self.overrides:
            chats = counted(untold, "chat")
            notes.append(f"{chats} left the temperature to the server, which doesn't tell it, so 1 is assumed.")
        if self.settings.rule != DEFAULT_RULE:
            notes.append(f"The rule `{self.settings.rule}` wasn't timed. `lab rules` compares the rules.")
        return notes

    @property
    def greedy(self) -> bool:
        return all(self.settings_for(prompt).greedy for prompt in self.prompts)


class DraftSource(Struct, frozen=True):
    """Where guesses come from."""

    drafter: str
    draft_model: str = ""
    variant: str = ""  # llama.cpp's name for it, if it isn't that drafter's usual form there

    @property
    def kind(self) -> DrafterKind:
        return kind_named(self.drafter)

    @property
    def name(self) -> str:
        return short_name(self.draft_model).removesuffix(".gguf") or self.variant or self.kind.noun

    def applied_to(self, settings: Settings) -> Settings:
        """The settings for a chain of its guesses."""
        return replace(settings, drafter=self.drafter, draft_model=self.draft_model, branches=1)


class Drafters(NamedTuple):
    """Who guesses in a configuration, whatever its counts and its threshold."""

    source: DraftSource
    after_lookup: bool


class DraftConfig(Struct, frozen=True):
    """One way to speculate, which can be timed and recommended."""

    source: DraftSource
    k: int
    p_min: float = 0.0  # guessing stops before a guess that the drafter rates lower
    match: int = 0  # tokens that lookup has to find, in llama.cpp
    lookup_k: int = 0  # if lookup gets the first try, and the source guesses only when it finds nothing

    def applied_to(self, settings: Settings) -> Settings:
        """The settings with which Draftscope's own decoder runs it."""
        return replace(self.source.applied_to(settings), k=self.k, draft_p_min=self.p_min)

    @property
    def drafters(self) -> "Drafters":
        return Drafters(self.source, self.lookup_k > 0)

    @property
    def name(self) -> str:
        return f"lookup, then {self.source.name}" if self.lookup_k else self.source.name

    @property
    def in_words(self) -> str:
        sure = f" while at least {self.p_min:.0%} sure" if self.p_min else ""
        own = f"{self.source.name} with up to {counted(self.k, 'guess', 'guesses')}{sure}"
        return f"lookup with up to {self.lookup_k} guesses, and otherwise {own}" if self.lookup_k else own

    def as_json(self) -> dict[str, Any]:
        details = {"draft_model": self.source.draft_model, "p_min": self.p_min, "match": self.match}
        details |= {"lookup_k": self.lookup_k, "variant": self.source.variant}
        return {"drafter": self.source.drafter, "k": self.k} | {name: each for name, each in details.items() if each}


class MeasuredSpeedUp(Struct, frozen=True):
    """What real runs gave against plain decoding."""

    speed_up: float
    interval: tuple[float, float]
    turns: int  # runs in turn with plain decoding; a prompt may have several
    compared: int  # those that were greedy
    changed: int  # greedy replies that differed from the plain ones

    @property
    def outcome(self) -> Outcome:
        """Whether it pays. A flat answer needs the whole interval on its side."""
        low, high = self.interval
        if self.turns < FEWEST_TURNS:
            return Outcome.CANT_TELL
        if high < SMALLEST_GAIN:
            return Outcome.DOESNT_PAY
        return Outcome.PAYS if low > 1 and self.speed_up >= SMALLEST_GAIN else Outcome.CANT_TELL

    @property
    def in_words(self) -> str:
        low, high = self.interval
        return f"{self.speed_up:.2f} times as fast" + (f" ({low:.2f} to {high:.2f})" if self.turns > 1 else "")

    def as_json(self) -> dict[str, Any]:
        interval = list(self.interval) if self.turns > 1 else None
        return {"outcome": self.outcome.value, "speed_up": self.speed_up, "interval": interval, "runs": self.turns}


class KindVerdict(Struct, frozen=True):
    """How the leader did on one kind of prompt."""

    kind: str
    prompts: int = 0
    measured: MeasuredSpeedUp | None = None  # if the race reached it

    @property
    def outcome(self) -> Outcome:
        return self.measured.outcome if self.measured else Outcome.CANT_TELL

    @property
    def in_words(self) -> str:
        if self.measured is None:
            return f"{self.outcome.value}: not raced"
        return f"{self.outcome.value}: {self.measured.in_words}, in {counted(self.measured.turns, 'run')}"

    def as_json(self) -> dict[str, Any]:
        unraced = {"outcome": self.outcome.value, "speed_up": None, "interval": None, "runs": 0}
        return {"kind": self.kind, "prompts": self.prompts} | (self.measured.as_json() if self.measured else unraced)


class WorkedOut(Struct, frozen=True):
    """A whole request's speed-up if the replies that were cut short had gone on at their speed. It isn't measured."""

    reply_tokens: int
    speed_up: float

    @property
    def in_words(self) -> str:
        return (
            f"Worked out, not measured: if the replies ran on to {self.reply_tokens:,} tokens, "
            f"it would be {self.speed_up:.2f} times as fast."
        )


class WholeRequest(Struct, frozen=True, kw_only=True):
    """From a request's start to its last token, with the target's and the drafter's prefill. Seconds are means."""

    measured: MeasuredSpeedUp
    plain_s: float
    speculative_s: float
    plain_prefill_s: float
    speculative_prefill_s: float
    worked_out: WorkedOut | None = None

    @property
    def in_words(self) -> str:
        return (
            f"A whole request, with its prefill, was {self.measured.in_words}: "
            f"{self.speculative_s:,.2f} s against {self.plain_s:,.2f} s. "
            f"The first token came after {self.speculative_prefill_s:,.2f} s against {self.plain_prefill_s:,.2f} s."
        )

    def as_json(self) -> dict[str, Any]:
        times: dict[str, Any] = to_builtins(self)
        del times["measured"]
        return self.measured.as_json() | times


class Trial(Struct, frozen=True):
    """A candidate, and how it fared."""

    choice: DraftConfig
    predicted: float | None  # modelled from its hits along the plain output, and the measured costs
    measured: MeasuredSpeedUp | None = None

    @property
    def speed_up(self) -> float | None:
        return self.measured.speed_up if self.measured else self.predicted


class Flags(Struct, frozen=True):
    """What to give one engine for a configuration."""

    engine: str
    arguments: tuple[str, ...]
    text: str  # to copy
    measured: bool  # on that engine
    remark: str = ""


class TuneResult(Struct, frozen=True, kw_only=True):
    """What tuning has found so far. The last one is complete, and has the verdict."""

    target: str
    engine: str  # what was timed
    candidates: list[Trial] = []  # measured ones first, by outcome and then by speed-up
    verdict: str = ""
    by_kind: list[KindVerdict] = []  # of the leader
    whole_request: WholeRequest | None = None  # likewise
    conditions: Conditions = Conditions()
    notes: list[str] = []
    flags: list[Flags] = []
    pays: bool = False
    conclusive: bool = True  # if not, `pays` is false only for want of evidence
    seconds: float = 0.0
    complete: bool = False

    @property
    def leader(self) -> Trial | None:
        """The one that the verdict is about: the fastest of those with the best outcome."""
        return self.candidates[0] if self.candidates and self.candidates[0].measured else None

    @property
    def shown(self) -> list[Trial]:
        """The candidates that really ran, and the best of each other drafter."""
        best = {each.choice.drafters: each for each in reversed(self.candidates)}
        return [each for each in self.candidates if each.measured or best[each.choice.drafters] is each]

    @property
    def outcome(self) -> Outcome:
        if not self.conclusive:
            return Outcome.CANT_TELL
        return Outcome.PAYS if self.pays else Outcome.DOESNT_PAY

    def as_json(self) -> dict[str, Any]:
        assert self.leader and self.leader.measured
        return {
            "outcome": self.outcome.value,
            "pays": self.pays,
            "speed_up": self.leader.measured.speed_up,
            "interval": list(self.leader.measured.interval),
            "whole_request": self.whole_request and self.whole_request.as_json(),
            "by_kind": [each.as_json() for each in self.by_kind],
            "best": self.leader.choice.as_json() if self.pays else {"drafter": NO_DRAFTER},
            "flags": {flags.engine: list(flags.arguments) for flags in self.flags},
            "flags_measured": {flags.engine: flags.measured for flags in self.flags},
            "candidates": [
                {
                    "settings": each.choice.as_json(),
                    "speed_up": each.speed_up,
                    "measured": each.measured is not None,
                    "interval": each.measured and list(each.measured.interval),
                    "predicted": each.predicted,
                }
                for each in self.candidates
            ],
            "verdict": self.verdict,
            "conditions": {"target": self.target} | to_builtins(self.conditions),
            "notes": self.notes,
            "engine": self.engine,
            "seconds": self.seconds,
        }
