"""Copies of runs and results to pass on, without what is private and can't be seen in them."""

import re
from collections.abc import Iterator

from msgspec import UNSET, Struct
from msgspec.structs import astuple, replace

from draftscope.app.analysis.recent_text import own_prompt
from draftscope.app.engine.options import SETTINGS
from draftscope.app.results import Result
from draftscope.app.settings.schema import Settings
from draftscope.app.trace import events
from draftscope.app.trace.events import Event, Header, Pieces
from draftscope.app.trace.rounds import Round
from draftscope.app.trace.trace import Trace

_WITHHELD_TOKEN = 2**31 - 1
_WHOLE_PROMPT_TOKEN = 2**31 - 2
_WITHHELD_TEXT = "…"
_WITHHELD_PRINTS = "[Left out, since it may quote the system message or earlier turns.]"
_LONGEST_TEMPLATE_END = 16  # tokens after the prompt. More than that is another message
_SERVER = "the author's server"
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(?<!\.gguf)(:\w+)?")
_ADDRESS = re.compile(r"\bhttps?://[^\s'\",]*[^\s'\",.]")
_WORD = r"[^\s/\\'\"]+"
# The folders of a path within a sentence. A folder's name is taken to have up to three words.
_FOLDERS = re.compile(rf"(?<![^\s'\"=(])(?:[A-Za-z]:|~|\.\.?)?[/\\]+(?:{_WORD}(?: (?!-){_WORD}){{0,2}}[/\\]+)+")


def without_places(text: str) -> str:
    """The text with each path cut down to its last name, and no server's address."""
    return _FOLDERS.sub("", _ADDRESS.sub(_SERVER, text))


def _last_name(path: str) -> str:
    return path if _HUB_NAME.fullmatch(path) else re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _model_name(name: str) -> str:
    """A model's name without its folders. A head's name may end in its target's."""
    head, joint, target = name.partition(" for ")
    return _last_name(name) if re.search(r"[/\\]", head) else head + joint + _last_name(target)


def _settings(settings: Settings) -> Settings:
    paths = {
        name: _last_name(value) for name, each in SETTINGS.items() if each.path and (value := settings.value(each))
    }
    return replace(settings.without_context().with_values(paths), server=settings.server and _SERVER)


def _model(model: events.ModelInfo) -> events.ModelInfo:
    return replace(model, name=_model_name(model.name), notes=tuple(map(without_places, model.notes)))


def _prompt(trace: Trace) -> tuple[list[int], int]:
    """The prompt's tokens with a stand-in for each before the user's last message, and how many those are."""
    header = trace.header
    ids = trace.header.prompt_ids
    if not header.settings.has_context or "prompt" in header.lacks:
        return ids, header.withheld
    own = own_prompt(trace)
    system = header.settings.system.strip()
    after = ids[own.stop :]
    ends_prompt = len(after) <= _LONGEST_TEMPLATE_END and not header.settings.after_prompt
    if own.start > 0 and ends_prompt and not (system and system in trace.text_of(after)):
        return [_WITHHELD_TOKEN] * own.start + ids[own.start :], own.start
    # The template has reworded or moved the message, so its tokens can't be told from the rest.
    return [_WITHHELD_TOKEN] * (len(ids) - 1) + [_WHOLE_PROMPT_TOKEN], len(ids) - 1


def _own_rule(header: Header) -> events.OwnRule | None:
    """Its source loses only the file's own folder, since code has slashes that are no paths."""
    own_rule = header.own_rule
    if own_rule is None:
        return None
    folder = re.sub(r"[/\\]*[^/\\]*$", "", header.settings.rule_file)
    is_private = re.search(r"\w[/\\]+\w", folder)
    source = own_rule.source.replace(folder, _WITHHELD_TEXT) if is_private else own_rule.source
    return replace(own_rule, source=source, finding=without_places(own_rule.finding))


def _step(step: events.Step) -> events.Step:
    values = tuple((name, without_places(text)) for name, text in step.values)
    return replace(step, values=values, printed=without_places(step.printed))


def _event(event: Event, withheld: bool) -> Event:
    if isinstance(event, events.Drafted):  # a drafter reads the whole context, and may have printed it
        printed = event.printed and (_WITHHELD_PRINTS if withheld else without_places(event.printed))
        return replace(event, note=without_places(event.note), printed=printed)
    if isinstance(event, events.Judged):
        return replace(event, steps=tuple(map(_step, event.steps)))
    if isinstance(event, events.End):  # an error may quote the request
        return replace(event, message="" if event.stop == "error" else without_places(event.message))
    return event


def _tokens_in(value: object) -> Iterator[int]:
    if isinstance(value, events.Guess | events.Choice):
        yield value.token
    elif isinstance(value, events.Output | events.Odds):
        yield from value.tokens
    elif isinstance(value, events.Baseline):
        yield from value.token_ids
    parts = astuple(value) if isinstance(value, Struct) else value if isinstance(value, list) else ()
    for part in parts:
        if isinstance(part, Struct | list):
            yield from _tokens_in(part)


def _pieces(trace: Trace, tokens: set[int]) -> Pieces:
    """These tokens' pieces, by id, since the order in which they first came would spell out the text."""
    known = {_WITHHELD_TOKEN: _WITHHELD_TEXT, _WHOLE_PROMPT_TOKEN: trace.header.settings.prompt} | {
        token: piece for event in trace.events if isinstance(event, Pieces) for token, piece in event.pieces.items()
    }
    pieces = {token: known[token] for token in sorted(tokens) if token in known}
    return Pieces(pieces, tuple(sorted(tokens & trace.special)))


def _hiding(output: events.Output, token: int) -> events.Output:
    return replace(output, tokens=[_WITHHELD_TOKEN if each == token else each for each in output.tokens])


def _unrecalled(round_: Round) -> Iterator[tuple[Event, Event]]:
    """Stand-ins for the events of a round that copied from another run. Accepted guesses are this run's own text."""
    drafted = round_.drafted
    if drafted.recalled is None:
        return
    kept = len(round_.path)
    guesses = drafted.guesses[:kept] + [replace(guess, token=_WITHHELD_TOKEN) for guess in drafted.guesses[kept:]]
    yield drafted, replace(drafted, guesses=guesses, recalled=events.Recalled("", "", drafted.recalled.part))
    if round_.verified and kept < len(guesses):
        outputs = round_.verified.outputs
        # What the target expects after a hidden guess gives that guess away.
        later = [events.Output([_WITHHELD_TOKEN], each.p[:1], each.entropy) for each in outputs[kept + 1 :]]
        missed = _hiding(outputs[kept], drafted.guesses[kept].token)
        yield round_.verified, replace(round_.verified, outputs=[*outputs[:kept], missed, *later])


def _of_events(header: Header, trace: Trace, rest: list[Event]) -> Trace:
    return Trace.of([header, _pieces(trace, {*header.prompt_ids, *_tokens_in(rest)}), *rest])


def without_other_runs(trace: Trace) -> Trace:
    """The run without the names and the text of the runs that its lookup remembered."""
    stand_ins = {id(event): stand_in for round_ in trace.rounds for event, stand_in in _unrecalled(round_)}
    if not stand_ins:
        return trace
    rest = [stand_ins.get(id(event), event) for event in trace.events[1:] if not isinstance(event, Pieces)]
    return _of_events(trace.header, trace, rest)


def shared_run(trace: Trace, with_context: bool = False) -> Trace:
    """A copy without paths, addresses, system message, tools and other turns. `with_context` keeps their tokens."""
    trace = without_other_runs(trace)
    before = trace.header
    prompt_ids, withheld = (before.prompt_ids, before.withheld) if with_context else _prompt(trace)
    header: Header = replace(
        before,
        machine=without_places(before.machine),
        settings=_settings(before.settings),
        target=_model(before.target),
        drafter=_model(before.drafter),
        prompt_ids=prompt_ids,
        withheld=withheld,
        own_rule=_own_rule(before),
    )
    rest = [_event(event, withheld > 0) for event in trace.events[1:] if not isinstance(event, Pieces)]
    return _of_events(header, trace, rest)


def shared_result(result: Result) -> Result:
    return replace(
        result,
        target=_model_name(result.target),
        machine=without_places(result.machine),
        conclusion=without_places(result.conclusion),
        details=UNSET,
    )
