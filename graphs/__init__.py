"""The LangGraph graphs: their state, their routes and their nodes."""
