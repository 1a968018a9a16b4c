"""A request becomes events, on a worker thread."""
