"""Finds the best drafter and settings for a user's target, prompts and engine, within a time budget."""
