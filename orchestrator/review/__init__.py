"""A document review's findings: tied to their lines, merged, declined and printed."""
