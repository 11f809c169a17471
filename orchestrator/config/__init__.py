"""Read what users write: goal files, settings and variables."""
