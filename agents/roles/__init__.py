"""One file for each role, with its input and its reply. `role.py` holds the registry."""
