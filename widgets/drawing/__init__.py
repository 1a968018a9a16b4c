"""The theme, and the primitives that views draw with."""
