"""Child processes, for what can hang or abort. None outlives the app, and nor does anything that it starts.

`ChildProcess` runs any program. `PythonProcess` calls the methods of an object in another Python, and
`UserCodeProcess` does so for one that runs a user's file.
"""
