"""The runs that are kept: bundled recordings and the user's own."""
