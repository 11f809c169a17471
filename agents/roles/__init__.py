"""One file for each role: what it is given, and what it replies."""
