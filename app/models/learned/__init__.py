"""EAGLE-3 and DFlash drafters as files: what their configs say, and which targets they fit. No torch."""
