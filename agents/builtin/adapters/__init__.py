"""Adapters for the providers' APIs. Each turns the history into a request, and events into a response."""
