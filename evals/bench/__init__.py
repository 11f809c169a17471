"""Benchmarks. Speed targets live here, and in no test."""
