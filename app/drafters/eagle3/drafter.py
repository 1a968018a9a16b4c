"""Guessing with an EAGLE-3 head."""

from draftscope.app.drafters.mtp.drafter import MtpDrafter


class Eagle3Drafter(MtpDrafter):
    """It keeps its cache as an MTP head does. The target's cache must be opened with the head's `taps`."""
