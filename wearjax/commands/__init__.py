"""One module per command: its flags, and a `run` that imports what it needs when called."""
