"""One `nextleg.toml`: its keys, and its mistakes with their lines."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.fields import Count, Many, Minutes, Text
from nextleg.orchestrator.contract.model import Strict
from nextleg.orchestrator.contract.options import AgentSlot, Price, StatusBar

from .home import expand_home
from .mistakes import explain
from .model_file import refusal
from .reading import read_text

_MAX_BYTES = 200_000


class Keys(Strict):
    """Only the keys that a file sets count, so that it hides no more of the file under it than it says."""

    agent: Text | None = None
    """The agent for every role. Default: the first that a key or a program on `PATH` provides."""
    agents: dict[AgentSlot, Text] = {}
    """The agent for `planner`, `generator`, `evaluator` or `reviewer`. The last two may be `"none"`."""
    fallback: Many[Text] = []
    """Agents that take over, in order, from one that fails or makes no progress."""
    budget: Budget = Field(default_factory=Budget)
    """Limits for goals that set none, with the keys of a goal's budget. Quote amounts with units, as in `"2h"`."""
    prompts: dict[str, Text] = {}
    """By role, a file that replaces its prompt."""
    prices: dict[str, Price] = {}
    """By model or by whole agent spec, a price. Default: those of genai-prices."""
    status_bar: StatusBar = Field(default_factory=StatusBar)
    """What the built-in agent is told about its own situation."""
    context_tokens: Count | None = None
    """How much the built-in agent's model can read at once. Default: by model."""
    patience: Count | None = None
    """How many rounds in a row without progress make a stall."""
    panel: Count | None = None
    """How many evaluators vote on each piece of work."""
    outage_minutes: Minutes | None = None
    """How long to wait for a provider that is down, before the run is blocked."""
    jobs: Count | None = None
    """How many independent checkpoints run side by side."""
    approve_plan: bool | None = None
    """Whether to ask you before work starts on each new plan."""
    on_drift: Literal["owner", "ask", "record"] | None = None
    """Who settles drift: the plan's `owner`, or you with `ask`. `record` accepts unlisted files in `may_change`."""
    notify: Text | None = None
    """A command to run at every stop, with the status on stdin, for at most 30 seconds."""
    sandbox: Literal["auto", "on", "off"] | None = None
    """Whether commands are confined: `auto`, `on` or `off`."""
    agent_env: Many[Text] = []
    """Secret-looking variables that agent programs may see, beyond their own key."""
    agent_paths: Many[Text] = []
    """Files and folders that agent programs may read and write, beyond their own login."""
    mcp: bool | None = None
    """Whether agents may use the MCP servers in the project's `.mcp.json`."""
    mcp_files: Many[Text] = []
    """Files that list your own MCP servers, such as `~/.claude.json` or `~/.codex/config.toml`."""
    skills: Many[Text] = []
    """Folders with your own skills."""
    otel: bool | None = None
    """Whether to send OpenTelemetry spans, to where the `OTEL_` variables say."""
    profile: Text | None = None
    """Another file of these keys, laid under this one."""
    trusted: Many[Text] = []
    """Folders whose repositories may set every key. Only in your own file."""


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    text: str
    values: dict[str, Any]

    def at(self, *keys: str | int) -> str:
        """`FILE:LINE` of a key, or of the nearest table around it."""
        return f"{self.path}:{_line_of(self.text, keys)}"

    def relative(self, name: str) -> Path:
        return self.path.parent / expand_home(name)


def read_settings_file(path: Path) -> SettingsFile:
    text = read_text(path, _MAX_BYTES)
    if zero := re.search(r"\\(u|U0000)0000", text):
        line = text.count("\n", 0, zero.start()) + 1
        raise InputError(f"{path}:{line}: no path or command can hold the character {zero[0]}. Remove it.")
    try:
        raw = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(_not_toml(path, text, str(error))) from None
    try:
        return SettingsFile(path, text, given_in(Keys.model_validate(raw)))
    except ValidationError as error:
        found = explain(error, Keys, raw, syntax="toml")
        raise refusal(str(path), text, [(_line_of(text, place), cause) for place, cause in found]) from None


def given_in(keys: BaseModel) -> dict[str, Any]:
    return keys.model_dump(exclude_unset=True, exclude_none=True)


def _not_toml(path: Path, text: str, error: str) -> str:
    lines = text.rstrip("\n").split("\n")
    place = re.search(r"at line (\d+)", error)
    number = min(int(place[1]) if place else len(lines), len(lines))
    line = lines[number - 1]
    if re.search("overwrite|twice|Duplicate", error):
        remedy = "Give each key and each [table] once."
    elif re.search("[“”‘’\xa0]", line):
        remedy = "Retype its curly quotes and no-break spaces as plain ones."
    elif line.startswith("```"):
        remedy = "Remove the Markdown fences around the settings."
    elif "\\" in line:
        remedy = "Put text that holds a backslash in 'single quotes'."
    else:
        remedy = 'Write key = value, with "quotes" around text and around amounts that have a unit.'
    return f"{path}:{number}: not TOML: {error.partition(' (at ')[0]}. {remedy}"


def _line_of(text: str, keys: Sequence[str | int]) -> int:
    """`tomllib` keeps no places, so find the statement after which the file holds most of these keys."""
    lines = text.split("\n")
    best_line, best_depth, start = 1, 0, 1
    for end in range(1, len(lines) + 1):
        try:
            value: Any = tomllib.loads("\n".join(lines[:end]))
        except tomllib.TOMLDecodeError:
            continue  # Inside a value of several lines.
        depth = 0
        while depth < len(keys) and isinstance(value, dict) and keys[depth] in value:
            value, depth = value[keys[depth]], depth + 1
        if depth > best_depth:
            best_line, best_depth = start, depth
        if depth == len(keys):
            break
        start = end + 1
    return best_line
