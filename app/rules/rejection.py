"""Rejection sampling, the default. Its code is `decoding.verify`."""

from draftscope.app.decoding.verify import judge
from draftscope.app.rules.rule import Rule
from draftscope.app.settings.schema import DEFAULT_RULE

RULE = Rule(
    name=DEFAULT_RULE,
    label="Rejection sampling",
    help="Keeps a guess with chance min(1, p/q), and else draws from max(0, p − q).",
    judge=judge,
    lossless=True,
    takes_trees=True,
)
