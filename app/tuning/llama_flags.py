"""A choice as llama-server's flags, in the spelling of the build at hand."""

import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from draftscope.app.analysis.ngram_mod import NGRAM_MOD, NGRAM_MOD_FEWEST
from draftscope.app.drafters.kind import LLAMA_CPP
from draftscope.app.drafters.registry import DRAFTERS, kind_named
from draftscope.app.errors import BadInputError
from draftscope.app.servers.launch import server_environment
from draftscope.app.tuning.results import LOOKUP, MODEL, DraftConfig

MAX_VOCABULARY_DIFFERENCE = 128  # between a draft model and its target, in tokens

# Each setting's spellings, the newest first.
_SPELLINGS = {
    "type": ("--spec-type",),
    "draft": ("-md",),
    "most": ("--spec-draft-n-max", "--draft-max"),
    "fewest": ("--spec-draft-n-min", "--draft-min"),
    "p_min": ("--spec-draft-p-min", "--draft-p-min"),
    "match": ("--spec-ngram-simple-size-n", "--spec-ngram-size-n"),
    "copy": ("--spec-ngram-simple-size-m", "--spec-ngram-size-m"),
    "mod_match": ("--spec-ngram-mod-n-match",),
    "mod_fewest": ("--spec-ngram-mod-n-min",),
    "mod_most": ("--spec-ngram-mod-n-max",),
    "sampling": ("--spec-draft-sampling",),
    "checkpoints": ("--ctx-checkpoints",),
    "devices": ("--list-devices",),
}
_HELP_SECONDS = 30
_OPTION_ENTRY = re.compile(r"^(-[\w-]+(?:, +-[\w-]+)*)(.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_DEVICE = re.compile(r"^ +\w+: (.+) \([1-9]\d* MiB, \d+ MiB free\)", re.MULTILINE)


def _type_of(drafter: str) -> str:
    """Its value for --spec-type, if it has one."""
    return kind_named(drafter).engine_names.get(LLAMA_CPP, "")


@dataclass(frozen=True)
class Dialect:
    """The flags and the types of speculation that one build knows."""

    spelling: dict[str, str]
    types: frozenset[str]

    @classmethod
    def from_help(cls, text: str) -> "Dialect":
        """The dialect that a --help text shows. Builds go on listing the flags that they have removed."""
        entries = [entry for entry in _OPTION_ENTRY.findall(text) if "been removed" not in " ".join(entry[1].split())]
        described = {name: rest for names, rest in entries for name in re.split(r", +", names)}
        spelling = {
            key: known[0] for key, names in _SPELLINGS.items() if (known := [n for n in names if n in described])
        }
        return cls(spelling, frozenset(re.findall(r"[\w-]+", described.get("--spec-type", ""))))

    def takes(self, drafter: str) -> bool:
        if drafter == MODEL:
            return {"draft", "most"} <= self.spelling.keys()
        return _type_of(drafter) in self.types and (drafter != LOOKUP or {"match", "copy"} <= self.spelling.keys())

    @property
    def takes_ngram_mod(self) -> bool:
        return NGRAM_MOD in self.types and {"mod_match", "mod_fewest", "mod_most"} <= self.spelling.keys()

    def has_rejection_sampling(self, drafter: str) -> bool:
        return "sampling" in self.spelling and kind_named(drafter).drawn_by_llama_cpp

    @property
    def without_checkpoints(self) -> list[str]:
        return [self.spelling["checkpoints"], "0"] if "checkpoints" in self.spelling else []

    def arguments(self, choice: DraftConfig, rejection_sampling: bool = False) -> list[str]:
        """The flags for a choice. Every value is given, because the defaults differ from build to build."""
        source = choice.source
        types = []
        values = dict[str, object]()
        if source.variant == NGRAM_MOD:
            types = [NGRAM_MOD]
            values = {"mod_match": choice.match, "mod_fewest": NGRAM_MOD_FEWEST, "mod_most": choice.k}
        elif source.drafter == LOOKUP or choice.lookup_k:
            types = [_type_of(LOOKUP)]
            values = {"match": choice.match, "copy": choice.lookup_k or choice.k}
            if self.spelling.get("most") == "--draft-max":  # there it caps every drafter
                values |= {"most": choice.k, "fewest": 0}
        if source.drafter != LOOKUP:
            types += [_type_of(source.drafter)] if _type_of(source.drafter) in self.types else []
            values |= {"draft": source.draft_model, "most": choice.k, "fewest": 0, "p_min": f"{choice.p_min:g}"}
        if rejection_sampling and self.has_rejection_sampling(source.drafter):
            values["sampling"] = "probabilistic"
        given = {"type": ",".join(types)} | values
        return [
            part
            for key, value in given.items()
            if key in self.spelling and value != ""
            for part in (self.spelling[key], str(value))
        ]


NEWEST = Dialect({key: names[0] for key, names in _SPELLINGS.items()}, frozenset(filter(None, map(_type_of, DRAFTERS))))


def find_binary(name: str) -> Path:
    path = Path(name.strip()).expanduser()
    program = path / "llama-server" if path.is_dir() else path.absolute()
    # By its bare name, since only then does Python 3.11 try it with .exe on Windows.
    found = shutil.which(program.name, path=str(program.parent)) or shutil.which(name.strip())
    if found is None:
        raise BadInputError(f"There is no llama-server program at {name}. Give the path of the binary.")
    return Path(found)


def _asked(binary: Path, flag: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        [binary, flag],
        capture_output=True,
        timeout=_HELP_SECONDS,
        stdin=subprocess.DEVNULL,
        env=server_environment(),  # even --help fails on the variable of a flag that has been removed
    )


def devices_of(binary: Path, dialect: Dialect) -> list[str]:
    """The GPUs that this build sees."""
    if flag := dialect.spelling.get("devices"):
        with suppress(OSError, subprocess.TimeoutExpired):
            return _DEVICE.findall(_asked(binary, flag).stdout.decode(errors="replace"))
    return []


def dialect_of(binary: Path) -> Dialect:
    try:
        done = _asked(binary, "--help")
    except OSError as error:
        raise BadInputError(f"Can't run {binary}: {error.strerror}.") from error
    except subprocess.TimeoutExpired as error:
        raise BadInputError(f"{binary} doesn't answer --help. Is it llama-server?") from error
    text = (done.stdout + done.stderr).decode(errors="replace")
    dialect = Dialect.from_help(text)
    if done.returncode and not dialect.spelling:
        raise BadInputError(f"{binary} --help failed: {text.strip()[-200:] or f'status {done.returncode}'}")
    if "--port" not in text or not any(map(dialect.takes, DRAFTERS)):
        raise BadInputError(f"{binary} isn't a llama-server that can speculate: its --help names no such flags.")
    return dialect
