"""The control shell: everything around the agents."""
