"""The types of a goal, a plan and a result. Nothing here reads a file or starts a process."""
