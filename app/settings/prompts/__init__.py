"""Prompts from files: one prompt, a conversation, or a set in any of the common formats."""

from draftscope.app.settings.prompts.chats import chat_as_sent, length_before_answer
from draftscope.app.settings.prompts.conversation import parse_conversation, read_conversation
from draftscope.app.settings.prompts.prompt import (
    MAX_PROMPT_FILE_BYTES,
    Prompt,
    check_prompts,
    read_prompt_file,
)
from draftscope.app.settings.prompts.sets import MAX_PROMPTS_FILE_BYTES, benchmark_prompts, read_prompts

__all__ = [
    "MAX_PROMPTS_FILE_BYTES",
    "MAX_PROMPT_FILE_BYTES",
    "Prompt",
    "benchmark_prompts",
    "chat_as_sent",
    "check_prompts",
    "length_before_answer",
    "parse_conversation",
    "read_conversation",
    "read_prompt_file",
    "read_prompts",
]
