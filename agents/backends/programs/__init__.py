"""The backends that run an agent program: Claude Code, Codex, and any that speaks ACP."""
