"""The corpus that measures the gates: scripted cheats, and honest changes that look like them."""
