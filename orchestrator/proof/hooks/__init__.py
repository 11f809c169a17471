"""Code that runs inside a check's own processes. It imports nothing of nextleg, and suits Python 3.8 and Node 18."""
