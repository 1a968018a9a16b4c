"""Training an MTP or EAGLE-3 head for a frozen target."""
