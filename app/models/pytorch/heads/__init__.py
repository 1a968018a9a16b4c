"""MTP heads: the ones that Draftscope trains, and the ones that checkpoints carry."""
