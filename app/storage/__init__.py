"""Folders, safe writes, the log, the disk cache and remembered timings."""
