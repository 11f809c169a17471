"""Goals drafted from what people already have: another tool's plan, or a repository. Nothing here runs them."""
