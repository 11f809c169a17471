"""The keywords that the Python API's functions share. One that is left out, or None, takes the settings' value."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict

from .budget import Budget
from .options import AgentSlot, Price, StatusBar


class CallKeywords(TypedDict, total=False):
    """How agents and commands are run. The command line takes the first five as options, and the rest as settings."""

    minutes: float | str | None
    """Total time, as a number or a text such as "2h". Waiting is not counted."""
    usd: float | str | None
    """Total money, in US dollars."""
    tokens: int | str | None
    """Total tokens, as a number or a text such as "2M"."""
    sandbox: Literal["auto", "on", "off"] | None
    """Whether commands are confined."""
    record: Path | str | None
    """A file that gets every reply and file change, for `replay:`."""
    budget: Budget | Mapping[str, Any] | None
    """All the limits at once. Like those above, they win over the goal's."""
    default_budget: Budget | Mapping[str, Any] | None
    """Limits that yield to the goal's."""
    panel: int | None
    """How many evaluators vote on each piece of work."""
    outage_minutes: float | str | None
    """How long to wait for a provider that is overloaded or out of reach."""
    prompts: Mapping[str, str] | None
    """A Jinja template's text for each role, in place of the built-in one."""
    prices: Mapping[str, Price | Mapping[str, float]] | None
    """US dollars for a million tokens, by model."""
    status_bar: StatusBar | Mapping[str, bool] | None
    """What the built-in agent is told about its own situation."""
    context_tokens: int | None
    """How much the built-in agent's model can read at once."""
    agent_env: Sequence[str] | None
    """Secret-looking variables that agent programs may see."""
    agent_paths: Sequence[str] | None
    """Files and folders that agent programs may read and write."""
    mcp: bool | None
    """Whether agents may use the servers in the project's `.mcp.json`."""
    mcp_files: Sequence[str] | None
    """Files that list your own MCP servers."""
    skills: Sequence[str] | None
    """Folders with your own skills."""


class AgentKeywords(CallKeywords, total=False):
    """Which agent plays each role. A spec is anthropic:MODEL, openai:MODEL, claude, codex, acp:, cmd: and so on."""

    agent: str | None
    """The agent for every role."""
    planner: str | None
    """The agent for the planner, the initializer and the reviser."""
    generator: str | None
    """The agent for the generator."""
    evaluator: str | None
    """The agent for the evaluator, or "none"."""
    reviewer: str | None
    """The agent for the three readers, or "none"."""
    agents: Mapping[AgentSlot, str] | None
    """Those four as one table."""


class RunKeywords(AgentKeywords, total=False):
    """How a run is carried out. The run stores them, so that `resume` goes on in the same way."""

    fallback: Sequence[str] | None
    """Agents that take over, in this order, from one that cannot go on."""
    rounds: int | None
    """Total rounds."""
    jobs: int | None
    """How many independent checkpoints run side by side."""
    patience: int | None
    """How many rounds in a row may make no progress before the run is blocked."""
    approve_plan: bool | None
    """Whether to ask before work starts on each new plan."""
    on_drift: Literal["owner", "ask", "record"] | None
    """Who settles drift: the plan's "owner", or you with "ask". "record" accepts unlisted files in `may_change`."""
    notify: str | None
    """A command to run at every stop, with the status on stdin."""
    otel: bool | None
    """Whether to send OpenTelemetry spans to the collector that OTEL_EXPORTER_OTLP_ENDPOINT names."""
