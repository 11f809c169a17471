"""The nodes of the goal graph. Each reads the ledger, acts once, and names the situation that it found."""
