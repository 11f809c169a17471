"""Runs and trials on Temporal workers. Needs the cluster extra, and nothing else imports it unasked."""
