"""Forces the text of a finished run through a drafter. `running.py` is the way in."""
