"""What a goal, a plan and a result are. Nothing here starts a process."""
