"""A "what if": a new run that copies another's first rounds and then goes its own way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from draftscope.app.analysis.spacing import with_intended_space
from draftscope.app.errors import BadInputError
from draftscope.app.models.registry import BACKENDS, backends_for
from draftscope.app.rules.registry import RULES
from draftscope.app.settings.declaration import AUTO
from draftscope.app.settings.schema import CHAT_FIELDS, DEFAULT_RULE, MAX_K, SAMPLING_FIELDS, Settings
from draftscope.app.trace.events import Event, Header, OwnRule, Parent
from draftscope.app.trace.trace import Trace


def as_made(header: Header) -> Settings:
    """A run's settings with the back end that it was made on, since `auto` goes by what is installed at the time."""
    settings = header.settings
    if settings.server or settings.backend in BACKENDS:
        return settings
    able = [backend.name for backend in backends_for(settings.target.strip())]
    named = [name for name in able if header.target.kernel.startswith(name)]
    # Draftscope's own kernels are named by what they are, and its back end comes last.
    return replace(settings, backend=(named or able)[-1] if len(able) > 1 else AUTO)


def branch_settings(parent: Settings, chosen: Settings) -> Settings:
    """The parent's target, back end, prompt, sampling and rule. The drafter and any rule file are the user's alone."""
    inherited: tuple[str, ...] = (
        "target",
        "server",
        "backend",
        "system",
        "raw",
        "thinking",
        "max_new_tokens",
        *CHAT_FIELDS,
        *SAMPLING_FIELDS,
    )
    if parent.rule in RULES and not RULES[parent.rule].runs_user_code:
        inherited += ("rule", "lenience")
    return replace(chosen, **{name: getattr(parent, name) for name in inherited})


@dataclass(frozen=True)
class Branch:
    """What a branch takes from its parent. It is a copy, because the parent may still be growing on another thread."""

    parent: Parent
    prompt_ids: list[int]
    tokens: list[int]
    inherited: Sequence[Event]
    guess: str = ""  # typed in for the first new round
    thinking: bool | None = None
    rule: str = DEFAULT_RULE  # that judged the inherited rounds
    own_rule: OwnRule | None = None

    @classmethod
    def at(cls, trace: Trace, round_index: int, guess: str = "", after_guess: int = -1) -> "Branch":
        """A branch at this round. The typed guess follows the round's own guesses down to `after_guess`, if any."""
        assert trace.prefill is not None
        rounds = min(max(0, round_index), trace.whole_rounds)
        inherited = [trace.prefill, *(event for round_ in trace.rounds[:rounds] for event in round_.events)]
        tokens = trace.tokens[: trace.tokens_after(rounds)]
        round_ = trace.rounds[rounds] if after_guess >= 0 else None
        kept = [round_.guesses[slot].token for slot in round_.lineage(after_guess)] if round_ else []
        following = trace.tokens[len(tokens) :]
        after = following[len(kept) :][:MAX_K] if following[: len(kept)] == kept else []
        guess = trace.text_of(kept) + with_intended_space(
            guess, trace.text_of(tokens[-8:] + kept), trace.text_of(after)
        )
        header = trace.header
        parent = Parent(header.run_id, rounds)
        rule = header.settings.rule
        return cls(parent, header.prompt_ids, tokens, inherited, guess, header.thinking, rule, header.own_rule)

    def check(self, vocabulary_size: int) -> None:
        if max(*self.prompt_ids, *self.tokens) >= vocabulary_size:
            raise BadInputError("This run has tokens that the loaded target doesn't, so it can't be continued.")

    def check_rule(self, rule: str, own_rule: OwnRule | None) -> None:
        """A trace names one rule, and its pictures and its word on the output go by that for every round."""
        if not self.parent.rounds:
            return
        if self.own_rule and not (own_rule and own_rule.source == self.own_rule.source):
            raise BadInputError(
                f"{self.own_rule.name} judged this run, so only the same code can go on with it. "
                "Choose it as the rule file, or run the prompt again."
            )
        if rule != self.rule:
            raise BadInputError(f"The rule `{self.rule}` judged this run, and needs a drafter to go on with it.")

    def joined(self, continuation: Iterator[Event]) -> Iterator[Event]:
        yield from self.inherited
        next(continuation)  # its pass over the text so far only refills the KV caches
        yield from continuation
