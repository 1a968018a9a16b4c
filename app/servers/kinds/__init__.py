"""A file or folder for each kind of server. Only the registry imports them."""
