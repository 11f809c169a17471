"""What happened, as append-only records."""
