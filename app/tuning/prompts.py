"""The prompts to tune on: a file of them, or the chats that `watch` has saved."""

from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import Path

from draftscope.app.errors import BadInputError
from draftscope.app.servers.messages import watched_folder
from draftscope.app.settings.prompts import Prompt, read_prompts
from draftscope.app.trace.conversation import header_at, prompt_in
from draftscope.app.trace.events import Header
from draftscope.app.trace.file import SUFFIX, load_header
from draftscope.app.tuning.results import RecordedPrompt

_MOST_CHATS = 200


def _recorded(header: Header) -> RecordedPrompt:
    prompt = prompt_in(header)
    return RecordedPrompt(
        prompt.text,
        "watched",
        prompt.history,
        prompt.after_prompt,
        prompt.tools,
        settings=header.settings,
        tells_temperature="temperature" not in header.lacks,
    )


def _chat_in(path: Path, of_servers: bool) -> Prompt | None:
    with suppress(BadInputError):
        header = load_header(path)
        return _recorded(header) if header.settings.server or not of_servers else None
    return None


def _bare(prompt: Prompt) -> Prompt:
    return Prompt.of(prompt.conversation, prompt.kind)


def watched_prompts(folder: Path) -> list[Prompt]:
    """The latest chats, each once. The library also holds runs of our own decoder, which are left out."""
    files = (path for path in folder.glob(f"*{SUFFIX}") if path.is_file())
    paths = sorted(files, key=lambda path: -path.stat().st_mtime)
    of_servers = folder == watched_folder()
    prompts: dict[Prompt, Prompt] = {}
    for chat in islice(filter(None, (_chat_in(path, of_servers) for path in paths)), _MOST_CHATS):
        prompts.setdefault(_bare(chat), chat)
    if not prompts:
        raise BadInputError(f"{folder} holds no watched chats. `draftscope watch` saves them.")
    return list(prompts.values())


def recorded_prompts_at(path: Path) -> list[Prompt]:
    """The prompts in a file or folder. Saved chats come with the settings that they were run with."""
    if path.is_dir():
        return watched_prompts(path)
    header = header_at(path)
    return [_recorded(header)] if header else read_prompts(path)


def prompts_at(path: Path) -> list[Prompt]:
    """The conversations alone, so that a chat which was run in two ways compares equal."""
    return list(map(_bare, recorded_prompts_at(path)))


def by_turns(prompts: list[Prompt]) -> list[Prompt]:
    """The prompts reordered: one of each kind, then a second of each, so that the first few stand for them all."""
    kinds: dict[str, list[Prompt]] = {}
    for prompt in prompts:
        kinds.setdefault(prompt.kind, []).append(prompt)
    return [prompt for prompt in chain.from_iterable(zip_longest(*kinds.values())) if prompt]
