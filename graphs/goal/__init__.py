"""The graph that takes a goal to `done`. Start at `routes.py`."""
