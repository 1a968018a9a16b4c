"""Everything that decides a run, and the limits on it."""

import dataclasses
import json
from typing import Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import fields, replace

from draftscope.app.errors import BadInputError
from draftscope.app.settings.declaration import AUTO, Setting, Value
from draftscope.app.settings.messages import INSTRUCTING_ROLES, Conversation, Message, Tool

NO_DRAFTER = "none"
DEFAULT_RULE = "rejection"
LENIENT_RULE = "lenient"
SHARED_NOISE_RULE = "shared-noise"
OWN_RULE = "custom"

MAX_PROMPT_CHARACTERS = 1_000_000
MAX_NEW_TOKENS = 32_768
MAX_K = 32
MAX_BRANCHES = 8
MAX_TREE_NODES = 64
MAX_SEED = 2**31 - 1
CHAT_FIELDS = ("prompt", "history", "after_prompt", "tools")


def _sampled(settings: "Settings") -> bool:
    return not settings.greedy


def _fixed_greedy_chain(settings: "Settings") -> bool:
    return settings.speculates and settings.greedy and settings.k != AUTO and settings.branches <= 1


class Settings(Struct, frozen=True, kw_only=True):
    """A run as the user describes it. `engine.plan` resolves it."""

    target: Annotated[
        str,
        Setting(
            "Target",
            "The model whose output you want: a hub name, a folder, a GGUF file or REPO:QUANT.",
            section="models",
            path="model",
            placeholder="hub name, folder, GGUF file or REPO:QUANT",
        ),
    ] = ""
    server: str = ""  # the address of the user's own engine, which then decodes in place of `target`
    drafter: Annotated[str, Setting("Drafter", "What makes the guesses.", section="models")] = "model"
    draft_model: Annotated[
        str,
        Setting(
            "Draft model",
            "A smaller model with the target's tokenizer, or an EAGLE-3 or DFlash drafter that was made for it.",
            section="models",
            path="model",
            placeholder="hub name, folder, GGUF file or REPO:QUANT",
        ),
    ] = ""
    draft_int8: Annotated[
        bool, Setting("Quantize the drafter", "Makes guesses cheaper with 8-bit weights. The output can't change.")
    ] = False
    mtp_head: Annotated[
        str,
        Setting(
            "MTP head",
            "The folder of a trained head. By default the checkpoint's own head, else the bundled one.",
            section="models",
            path="folder",
            placeholder="its own, or the bundled one",
        ),
    ] = ""
    drafter_file: Annotated[
        str,
        Setting(
            "Drafter file",
            "A Python file with a function draft(token_ids, k).",
            section="models",
            path="python file",
            placeholder="draft(token_ids, k)",
        ),
    ] = ""
    oracle_error: Annotated[
        float, Setting("Wrong share", "How often the oracle is wrong on purpose.", limits=(0, 1), step=0.1)
    ] = 0.0
    drafter_options: tuple[tuple[str, Value], ...] = ()  # the settings that a drafter declares in its own file
    k: Annotated[
        int | Literal["auto"],
        Setting(
            "Guesses",
            "How many tokens are guessed in a round. With auto, as many as pay on this machine.",
            limits=(0, MAX_K),
            allows_auto=True,
            applies=lambda settings: settings.speculates,
        ),
    ] = 4
    draft_p_min: Annotated[
        float,
        Setting(
            "Least confidence",
            "Ends a round's guesses before one that the drafter gives a lower probability. "
            "For a chain with a fixed number of guesses, at temperature 0.",
            limits=(0, 1),
            step=0.05,
            lowest_means="off",
            applies=_fixed_greedy_chain,
        ),
    ] = 0.0
    rule: Annotated[
        str,
        Setting(
            "Acceptance rule",
            "How guesses are made and judged. At temperature 0, all but your own keep just the target's favourite.",
            applies=lambda settings: settings.speculates or not settings.greedy,
        ),
    ] = DEFAULT_RULE
    lenience: Annotated[
        float,
        Setting(
            "Lenience",
            "The lenient rule divides p by this. The smaller it is, the more is kept, and the more the output changes.",
            limits=(0.01, 0.99),
            step=0.05,
            applies=lambda settings: settings.rule == LENIENT_RULE and settings.speculates and not settings.greedy,
        ),
    ] = 0.5
    rule_file: Annotated[
        str,
        Setting(
            "Rule file",
            "A Python file with a function verify(guesses, q, p, rng).",
            path="python file",
            placeholder="verify(guesses, q, p, rng)",
            applies=lambda settings: settings.rule == OWN_RULE and settings.speculates,
        ),
    ] = ""
    branches: Annotated[
        int,
        Setting(
            "Branches",
            "Candidates kept at each position: 1 is a chain, and more form a tree. "
            "With auto, automatic k branches where that pays.",
            limits=(0, MAX_BRANCHES),
            lowest_means=AUTO,
        ),
    ] = 1
    tree_nodes: Annotated[
        int,
        Setting(
            "Tree nodes",
            "Guesses in a whole tree, and never fewer than it is deep.",
            limits=(1, MAX_TREE_NODES),
            applies=lambda settings: settings.branches > 1,
        ),
    ] = 11
    prompt: str = ""  # the user's last message
    system: Annotated[
        str,
        Setting(
            "System message",
            "Instructions that come before the prompt. They replace a conversation's own.",
            section="prompt",
            placeholder="the model's default",
        ),
    ] = ""
    history: tuple[Message, ...] = ()  # earlier turns of a chat
    after_prompt: tuple[Message, ...] = ()  # an agent's tool calls since the prompt, and their results
    tools: tuple[Tool, ...] = ()
    raw: Annotated[
        bool,
        Setting("No chat template", "The model continues the prompt instead of answering it.", section="prompt"),
    ] = False
    thinking: Annotated[
        str,
        Setting(
            "Thinking",
            "Whether the model reasons before it answers, if its chat template has that switch.",
            section="prompt",
            choices=("default", "on", "off"),
            applies=lambda settings: not settings.raw,
        ),
    ] = "default"
    max_new_tokens: Annotated[
        int, Setting("New tokens", "The longest answer, in tokens.", section="prompt", limits=(1, MAX_NEW_TOKENS))
    ] = 256
    temperature: Annotated[
        float,
        Setting(
            "Temperature",
            "At 0 the likeliest token is always taken (greedy). Higher values give more varied text.",
            section="sampling",
            limits=(0, 100),
            step=0.1,
            lowest_means="0 (greedy)",
        ),
    ] = 0.0
    top_k: Annotated[
        int,
        Setting(
            "Top-k",
            "Samples only from this many of the likeliest tokens.",
            section="sampling",
            limits=(0, 10_000_000),
            lowest_means="off",
            applies=_sampled,
        ),
    ] = 0
    top_p: Annotated[
        float,
        Setting(
            "Top-p",
            "Samples only from the likeliest tokens that together reach this probability.",
            section="sampling",
            limits=(0, 1),
            step=0.05,
            applies=_sampled,
        ),
    ] = 1.0
    min_p: Annotated[
        float,
        Setting(
            "Min-p",
            "Leaves out tokens below this share of the likeliest one's probability.",
            section="sampling",
            limits=(0, 1),
            step=0.05,
            lowest_means="off",
            applies=_sampled,
        ),
    ] = 0.0
    repetition_penalty: Annotated[
        float,
        Setting(
            "Repeat penalty",
            "Above 1, tokens that are already in the text become less likely.",
            section="sampling",
            limits=(0.01, 100),
            step=0.05,
        ),
    ] = 1.0
    seed: Annotated[
        int,
        Setting(
            "Seed",
            "The same seed gives the same sampled text.",
            section="sampling",
            limits=(0, MAX_SEED),
            applies=_sampled,
        ),
    ] = 0
    backend: Annotated[
        str,
        Setting(
            "Back end",
            "What runs a GGUF file. draftscope: its own CPU kernels, made for checking guesses, or llama.cpp for a "
            "file that they can't run. auto: llama.cpp if it is installed, and otherwise draftscope.",
            section="machine",
        ),
    ] = AUTO
    device: Annotated[
        str,
        Setting("Device", "Where the models run.", section="machine", choices=("auto", "cpu", "cuda", "mps")),
    ] = "auto"
    kernels: Annotated[
        str,
        Setting(
            "Kernels",
            "For safetensors models. auto: the fastest exact ones here. portable: none that is x86 only. "
            "stock: transformers' own pass. graphs: auto with CUDA graphs, which are untested on a real GPU.",
            section="machine",
            choices=("auto", "portable", "stock", "graphs"),
        ),
    ] = "auto"

    @property
    def greedy(self) -> bool:
        return self.temperature == 0

    @property
    def thinking_switch(self) -> bool | None:
        return {"on": True, "off": False}.get(self.thinking)

    @property
    def speculates(self) -> bool:
        return self.drafter != NO_DRAFTER

    @property
    def target_choice(self) -> tuple[str, ...]:
        """All that decides how the target is loaded."""
        return self.server, self.target.strip(), self.backend, self.device, self.kernels

    def value(self, setting: Setting) -> Any:
        if setting.name in DECLARED:
            return getattr(self, setting.name)
        return dict(self.drafter_options).get(setting.name, setting.default)

    def with_values(self, values: dict[str, Any]) -> "Settings":
        """A copy with these values, by the settings' names, whether they are fields or a drafter's own."""
        own = {name: value for name, value in values.items() if name not in self.__struct_fields__}
        common = {name: value for name, value in values.items() if name not in own}
        return replace(self, drafter_options=tuple(sorted((dict(self.drafter_options) | own).items())), **common)

    def without_guesses(self) -> "Settings":
        return replace(self, drafter=NO_DRAFTER, branches=1)

    @property
    def replaces_system(self) -> bool:
        return bool(self.system and self.history) and self.history[0].role in INSTRUCTING_ROLES

    @property
    def conversation(self) -> Conversation:
        """The chat as the model gets it."""
        system = [Message("system", self.system)] if self.system else []
        earlier = self.history[1:] if self.replaces_system else self.history
        return Conversation((*system, *earlier, Message("user", self.prompt), *self.after_prompt), self.tools)

    @property
    def raw_prompt(self) -> str:
        """What a model without a chat template continues."""
        return "\n\n".join(self.conversation.texts)

    @property
    def has_context(self) -> bool:
        """Whether the model gets more than the prompt."""
        return bool(self.system or self.history or self.after_prompt or self.tools)

    def without_context(self) -> "Settings":
        return replace(self, system="", history=(), after_prompt=(), tools=())

    @property
    def chat_values(self) -> dict[str, Any]:
        """The prompt and the rest of its chat, by their fields' names."""
        return {name: getattr(self, name) for name in CHAT_FIELDS}


DECLARED: dict[str, Setting] = {
    field.name: dataclasses.replace(field.type.__metadata__[0], name=field.name, default=field.default)
    for field in fields(Settings)
    if hasattr(field.type, "__metadata__")
}
SAMPLING_FIELDS = tuple(name for name, setting in DECLARED.items() if setting.section == "sampling")


def check_prompt(settings: Settings) -> None:
    if not (settings.prompt if settings.raw else settings.prompt.strip()):
        raise BadInputError("The prompt is empty. Give the model something to answer.")
    contents = settings.conversation.texts
    size = sum(map(len, contents))
    if size > MAX_PROMPT_CHARACTERS:
        raise BadInputError(f"The prompt has {size:,} characters, and the limit is {MAX_PROMPT_CHARACTERS:,}.")
    try:
        "".join(contents).encode()
    except UnicodeEncodeError as error:
        raise BadInputError("The prompt holds bytes that aren't valid text. Give it as UTF-8.") from error
    for tool in settings.tools:
        try:
            json.loads(tool.parameters)
        except (ValueError, RecursionError) as error:
            raise BadInputError(f"The parameters of the tool {tool.name[:40]!r} aren't valid JSON.") from error
