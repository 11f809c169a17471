"""The page: what `serve` shows and `report` writes. Only `server` and what it imports need the web extra."""
