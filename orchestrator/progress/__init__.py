"""Decides whether a run's rounds make progress."""
