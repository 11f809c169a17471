"""Outside evidence: checks, the exam as it stood, and the runners' own reports."""
