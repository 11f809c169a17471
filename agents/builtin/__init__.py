"""The built-in agent: a tool loop on the Anthropic and OpenAI SDKs."""
