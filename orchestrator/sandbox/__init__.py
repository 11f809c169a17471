"""Starting commands: confined, without secrets, and leaving no process behind."""
