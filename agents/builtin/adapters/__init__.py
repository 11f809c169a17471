"""The formats in which models are spoken to. Each turns the history into a request, and events into an answer."""
