"""Filling a clone's `.venv`. It runs before anything is installed, so it needs only the standard library."""
