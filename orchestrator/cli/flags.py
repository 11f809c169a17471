"""Flags that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

RunId = Annotated[str | None, Parameter(help="A run's id, or a unique prefix. Default: this repository's newest run.")]


@Parameter(name="*")
@dataclass(frozen=True)
class LimitFlags:
    minutes: str | None = None
    """Total time, such as 90 or 8h. Waiting is not counted."""
    usd: str | None = None
    """Total money, in US dollars."""
    tokens: str | None = None
    """Total tokens, such as 200k or 2M."""
    sandbox: Literal["auto", "on", "off"] | None = None
    """Whether commands run in the sandbox."""


@Parameter(name="*")
@dataclass(frozen=True)
class RoleFlags:
    planner: str | None = None
    """The agent for the planner, the initializer and the reviser."""
    generator: str | None = None
    """The agent for the generator."""
    evaluator: str | None = None
    """The agent for the evaluator, or none."""
    reviewer: str | None = None
    """The agent for the readers and the triager, or none."""


@dataclass(frozen=True)
class CallFlags:
    agent: str | None = None
    """The agent for every role: anthropic:MODEL, openai:MODEL, claude, codex, acp:, cmd:, mailbox: or replay:."""
    record: Path | None = None
    """Write every reply and file change to this file, for replay:."""


@Parameter(name="*")
@dataclass(frozen=True)
class AgentFlags(LimitFlags, RoleFlags, CallFlags):
    """The options of every command that calls agents in several roles."""


@Parameter(name="*")
@dataclass(frozen=True)
class RunFlags(AgentFlags):
    rounds: int | None = None
    """Total rounds. A round is one generator call and the judging of its work."""
    jobs: int | None = None
    """How many independent checkpoints run side by side."""
    approve_plan: bool | None = None
    """Ask before work starts on each new plan."""
    on_drift: Literal["owner", "ask", "record"] | None = None
    """Who settles drift: the plan's writer, or always you. record accepts unlisted files within may_change."""
    fallback: list[str] | None = None
    """An agent that takes over from one that keeps failing, is out of credit or makes no progress. Repeatable."""
    notify: str | None = None
    """A command to run at every stop, with the status on stdin."""
    otel: bool | None = None
    """Send OpenTelemetry spans to the collector that OTEL_EXPORTER_OTLP_ENDPOINT names."""


def given(flags: LimitFlags | RoleFlags | None) -> dict[str, Any]:
    """Return the options that the user gave, as keywords of the Python API."""
    return {name: value for name, value in vars(flags or LimitFlags()).items() if value is not None}
