"""Fields that make llama-server sample as our own decoder does, whatever it was started with."""

import json

from draftscope.app.servers.chunks import Body
from draftscope.app.settings.schema import Settings

# Our order. A sampler that isn't named is off: DRY, XTC, typical, top-n-sigma, adaptive-p and any that come later.
_SAMPLERS = ["penalties", "top_k", "temperature", "top_p", "min_p"]
_GREEDY_SAMPLERS = ["penalties", "temperature"]
_NEVER_WRITTEN = "\uffff"  # an empty list of stop words means the server's own
_TEMPLATE_TOKENS = 4096
# Build 9222 and others near it put even /completion's text through a chat parser, which fails on a lone byte of a
# character. This one matches without reading. Builds that parse nothing there ignore it.
_IDLE_PARSER = json.dumps({"parsers": [{"type": "epsilon"}], "rules": {}, "root": 0})


def penalty_window(settings: Settings, prompt_tokens: int | None = None) -> int:
    """A `repeat_last_n` that covers the whole text. Newer builds refuse -1, which older ones take for that."""
    if settings.repetition_penalty == 1:
        return 0
    if prompt_tokens is None:
        prompt_tokens = len(json.dumps(settings.conversation.as_openai())) + _TEMPLATE_TOKENS  # none is under a byte
    return prompt_tokens + settings.max_new_tokens


def sampler_fields(settings: Settings, prompt_tokens: int | None = None) -> Body:
    return {
        "samplers": _GREEDY_SAMPLERS if settings.greedy else _SAMPLERS,
        "repeat_last_n": penalty_window(settings, prompt_tokens),
        "mirostat": 0,
        "dynatemp_range": 0.0,
        "ignore_eos": False,
        "logit_bias": {},
    }


def completion_fields(settings: Settings, prompt_tokens: int) -> Body:
    return sampler_fields(settings, prompt_tokens) | {"stop": [_NEVER_WRITTEN], "chat_parser": _IDLE_PARSER}
