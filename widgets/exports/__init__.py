"""Pictures as files, painted by the window's own views."""
