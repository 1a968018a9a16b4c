"""What a trace means: diagnosis, narration, summaries and theory. Never imports torch."""
