"""The tokens that end an assistant's turn, which a checkpoint's config often leaves out."""

_TURN_ENDS = (
    "<|im_end|>",
    "<|ifm|im_end|>",
    "<|eot|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end|>",
    "<|return|>",
    "<|call|>",
    "<|end_of_text|>",
    "<|end_of_turn|>",
    "<|END_OF_TURN_TOKEN|>",
    "<end_of_turn>",
    "<end_of_utterance>",
    "<turn|>",
    "<|tool_response>",
    "<|role_end|>",
    "[|endofturn|]",
    "<｜end▁of▁sentence｜>",  # noqa: RUF001
)
_CHANNEL_MARKS = ("<|channel|>", "<|think|>")


def turn_ends(source: str) -> set[str]:
    """Those that a template writes. Where a turn has channels, `<|end|>` ends only one of them."""
    written = {token for token in _TURN_ENDS if token in source}
    return written - {"<|end|>"} if any(mark in source for mark in _CHANNEL_MARKS) else written
