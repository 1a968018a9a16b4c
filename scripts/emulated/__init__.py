"""Runs Draftscope as on Windows and on Arm, from Debian on x86. See docs/contributing/platforms.md."""
