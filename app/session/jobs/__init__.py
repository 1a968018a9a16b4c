"""Work that the window has done on another thread: what a job is, its thread, and the questions before it."""
