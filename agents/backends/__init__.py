"""Models and agent programs, behind one protocol."""
