"""Traces from the user's own engine, over HTTP. Nothing here needs torch."""
