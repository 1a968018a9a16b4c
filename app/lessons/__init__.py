"""Lessons: their format, and playing them."""
