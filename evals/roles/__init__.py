"""Comparing ways to separate the roles."""
