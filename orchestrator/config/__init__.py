"""Settings, goal files and the state directory."""
