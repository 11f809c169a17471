"""Scoring and tuning an evaluator."""
