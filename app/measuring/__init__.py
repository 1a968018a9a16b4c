"""Timing passes and drafters on this machine."""
