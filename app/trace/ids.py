"""Which of a trace's token ids are the model's."""

OWN_IDS = 2**30  # ids from here up are ours, for tokens whose id a server doesn't tell


def told_id(token: int) -> int | None:
    return token if 0 <= token < OWN_IDS else None
