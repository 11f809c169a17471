"""Typed loaders for public data sets. The data itself is never part of the package."""
