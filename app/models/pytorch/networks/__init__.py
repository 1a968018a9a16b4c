"""Forward passes: the lean one, and transformers' own."""
