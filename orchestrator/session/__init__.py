"""What a process holds while it works on a run: the ledger, the lock, the git store and its remote."""
