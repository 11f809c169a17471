"""Hands a run's work on: its branch, its commits, and the files from which anyone can continue it."""
