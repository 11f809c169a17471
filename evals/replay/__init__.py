"""Replay the commits of public projects as an agent's work, to measure how often honest work is refused."""
