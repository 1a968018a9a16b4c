"""Acceptance rules: how a sampled run's guesses are made and judged."""
