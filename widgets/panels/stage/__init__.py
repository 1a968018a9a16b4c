"""The stage: the text, one large picture, the numbers and the charts."""
