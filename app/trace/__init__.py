"""Events, the file format, and frames with their running totals. Never imports torch."""
