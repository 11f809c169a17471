"""The tools of the built-in agent, and the gateway that gives some of them to agent programs."""
