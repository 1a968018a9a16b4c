"""Each module here lists its `COMMANDS`, and the parser finds them."""
