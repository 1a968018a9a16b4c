"""GGUF files: their names, their headers and where they are kept, whichever back end runs them."""
