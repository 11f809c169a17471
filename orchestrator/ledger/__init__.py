"""The ledger: what happened in a run, as append-only records."""
