"""What a stranger needs to go on, rendered from the ledger."""
