"""The sandbox, and the shell that runs commands in it."""
