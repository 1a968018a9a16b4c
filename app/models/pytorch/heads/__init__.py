"""Drafters that read their target's hidden states: MTP heads, EAGLE-3 heads and DFlash."""
