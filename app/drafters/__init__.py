"""Ways to guess, one file or folder each. `registry.py` lists them."""
