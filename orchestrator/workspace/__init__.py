"""Git, processes and the sandbox."""
