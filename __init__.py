"""Draftscope: speculative decoding, token by token. Importing it needs neither torch nor Qt."""
