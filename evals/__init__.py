"""Experiments that drive the production roles and graph."""
