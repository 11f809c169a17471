"""How a run is carried out, as opposed to what it is for."""

from typing import Literal

from pydantic import Field

from .budget import Budget
from .fields import Count, Many, Minutes, Text
from .model import Strict

AgentSlot = Literal["planner", "generator", "evaluator", "reviewer"]
AGENT_SLOTS: tuple[AgentSlot, ...] = ("planner", "generator", "evaluator", "reviewer")
NOBODY = "none"


class StatusBar(Strict):
    """What the built-in agent is told about its own situation. Each part can be switched off for experiments."""

    errors: bool = True
    """Adds to a tool's error its type, the full arguments, the stack and a hint."""
    todo: bool = True
    """Adds the `todo` tool, and its list with ids, states and times."""
    tool_counts: bool = True
    """Adds how often each tool has been called."""
    timestamps: bool = True
    """Adds the time to each user and tool message."""
    directory: bool = True
    """Adds the shell's directory, after any `cd`."""


class Price(Strict):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    """US dollars for a million input tokens."""
    output: float = Field(ge=0)
    """The same for output tokens."""
    cached: float | None = Field(default=None, ge=0)
    """The same for input that is read from the cache. Default: as `input`."""


class Options(Strict):
    """Flags laid over settings. A run stores them, so that `resume` goes on the same way."""

    agents: dict[AgentSlot, str] = {}
    fallback: Many[Text] = []
    """Agents that take over, in order, from one that fails or makes no progress."""
    budget: Budget = Field(default_factory=Budget)
    """Limits from flags, which win over the goal's."""
    default_budget: Budget = Field(default_factory=Budget)
    """Limits from settings, which yield to the goal's."""
    jobs: Count = 1
    patience: Count = 3
    """Rounds in a row without progress before a checkpoint counts as stuck."""
    panel: Count = 1
    """How many evaluators vote on each piece of work."""
    outage_minutes: Minutes = 120
    """How long to wait for a provider that is overloaded or out of reach, before the run is blocked."""
    approve_plan: bool = False
    on_drift: Literal["owner", "ask", "record"] = "ask"
    """New runs get `owner` from the settings. A stored run without the key was started with `ask`."""
    notify: str | None = None
    sandbox: Literal["auto", "on", "off"] = "auto"
    otel: bool = False
    record: str | None = None
    """A file that gets every reply and file change, for `replay:`."""
    prompts: dict[str, str] = {}
    """Template text by role, in place of the built-in one."""
    prices: dict[str, Price] = {}
    status_bar: StatusBar = Field(default_factory=StatusBar)
    context_tokens: Count | None = None
    """How much the built-in agent's model can read at once, where that is not known or should be less."""
    agent_env: list[str] = []
    """Secret-looking variables that agent programs may see: their own keys."""
    agent_paths: list[str] = []
    """Files and folders that agent programs may read and write: their own logins."""
    mcp: bool = False
    """Whether agents may use the servers in the project's `.mcp.json`."""
    mcp_files: list[str] = []
    """Files that list the user's own MCP servers. They may hold keys, so only their paths are stored."""
    skills: list[str] = []
    """Folders with the user's own skills."""

    @property
    def uses_mcp(self) -> bool:
        return self.mcp or bool(self.mcp_files)

    def plays(self, slot: AgentSlot) -> bool:
        return self.agents.get(slot, NOBODY) != NOBODY

    @property
    def switched_off(self) -> list[AgentSlot]:
        return [slot for slot, spec in self.agents.items() if spec == NOBODY]

    def budget_for(self, goal_budget: Budget) -> Budget:
        return self.budget.over(goal_budget).over(self.default_budget)
