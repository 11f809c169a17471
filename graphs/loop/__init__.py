"""The loop graph. `api` and `watcher` import it only when a cycle has something to do."""
