"""Finding, downloading and keeping models, with a folder for each back end."""
