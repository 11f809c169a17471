"""Telling progress from going in circles."""
