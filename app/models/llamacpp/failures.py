"""llama.cpp's logged errors, in words that say what to do."""

import re

from draftscope.app.errors import BadInputError, DraftscopeError
from draftscope.app.models.gguf.header import cut_short


def explained(name: str, log: str) -> DraftscopeError:
    if unknown := re.search(r"unknown (model architecture|pre-tokenizer type|tokenizer): '(.*)'", log):
        what = unknown[1].removeprefix("model ").removesuffix(" type")
        return BadInputError(
            f"{name} has the {what} `{unknown[2][:60]}`, which the installed llama.cpp doesn't know. "
            "It may be newer than llama.cpp, or made for another program."
        )
    if adapter := re.search(r"failed to apply lora adapter:? ?(.*)", log):
        return BadInputError(f"Can't apply the adapter of {name}: {adapter[1][:300] or 'llama.cpp gave no reason'}.")
    if "not within the file bounds" in log:
        return cut_short(name)
    if re.search(r"(failed|unable) to allocate|out of memory|bad_alloc|cannot allocate", log, re.IGNORECASE):
        return DraftscopeError(
            f"Memory ran out for {name}. Close other programs, or choose a smaller quantization or a shorter prompt."
        )
    cause = re.sub(r"^(\w+: |error loading model[\w ]*: )+", "", log.splitlines()[0])[:300].rstrip(".")
    return BadInputError(f"llama.cpp can't run {name}: {cause}.")
