"""One small file a role, and the backends that can play them."""
