"""A request becomes events, on a job's thread."""
