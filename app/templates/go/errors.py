"""How a Go template fails."""


class GoTemplateError(Exception):
    """The template is wrong, or uses what this interpreter lacks. The message is a clause that says which."""
