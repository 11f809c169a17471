"""A run's private git store, and the checkouts that hold its trees."""
