"""Folders, safe writes and remembered timings."""
