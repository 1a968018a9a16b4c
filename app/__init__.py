"""Everything in Draftscope that needs no Qt."""

VERSION = "0.2.0"
