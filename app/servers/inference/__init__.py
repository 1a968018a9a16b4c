"""Rounds from arrival times. docs/contributing/engines.md has the method and its limits."""
