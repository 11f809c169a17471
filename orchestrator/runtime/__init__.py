"""Drive the goal graph: the checkpointer, recovery after a crash, tracing and notices."""
