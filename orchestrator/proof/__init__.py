"""Outside evidence: checks, the baseline tests, and the runners' own reports."""
