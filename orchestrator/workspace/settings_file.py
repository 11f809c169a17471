"""One `nextleg.toml`: its keys, and its mistakes with their lines."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from ..contract.budget import Budget
from ..contract.errors import InputError
from ..contract.fields import Count, Many, Text
from ..contract.model import Strict
from ..contract.options import SEATS, Price, Seat, StatusBar
from ..contract.reading import read_text
from ..contract.text import one_line
from .home import expand_home

RoleName = Literal[
    "initializer", "planner", "generator", "evaluator", "restate", "hole-finder", "tomorrow-implementer", "reviser"
]
ROLES: tuple[str, ...] = get_args(RoleName)
_MAX_BYTES = 200_000


class Keys(Strict):
    """Only the keys that a file sets count, so that it hides no more of the file under it than it says."""

    agent: Text | None = None
    agents: dict[Seat, Text] = {}
    budget: Budget = Field(default_factory=Budget)
    prompts: dict[RoleName, Text] = {}
    prices: dict[str, Price] = {}
    status_bar: StatusBar = Field(default_factory=StatusBar)
    context_tokens: Count | None = None
    patience: Count | None = None
    jobs: Count | None = None
    approve_plan: bool | None = None
    on_drift: Literal["ask", "record"] | None = None
    notify: Text | None = None
    sandbox: Literal["auto", "on", "off"] | None = None
    agent_env: Many[Text] = []
    agent_paths: Many[Text] = []
    mcp: bool | None = None
    mcp_files: Many[Text] = []
    skills: Many[Text] = []
    otel: bool | None = None
    profile: Text | None = None
    trusted: Many[Text] = []


_TABLES: dict[str, Sequence[str]] = {
    "": list(Keys.model_fields),
    "agents": SEATS,
    "budget": list(Budget.model_fields),
    "prompts": ROLES,
    "prices": list(Price.model_fields),
    "status_bar": list(StatusBar.model_fields),
}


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
        faults = sorted((_line_of(text, fault["loc"]), explain(fault)) for fault in error.errors())
        raise InputError("\n".join(f"{path}:{line}: {cause}" for line, cause in faults[:10])) from None


def given_in(keys: BaseModel) -> dict[str, Any]:
    return keys.model_dump(exclude_unset=True, exclude_none=True)


def explain(fault: ErrorDetails) -> str:
    *tables, key = [step for step in fault["loc"] if isinstance(step, str) and step != "[key]"]
    name = ".".join([*tables, key])
    if fault["type"] == "extra_forbidden" or fault["loc"][-1] == "[key]":
        return _unknown_key(key, tables[0] if tables else "")
    if fault["type"] == "missing":
        return f"{'.'.join(tables)} has no `{key}`. Add it."
    if fault["type"] in ("dict_type", "model_type"):
        return f"`{name}` is a table. Write [{name}], and its keys on the lines below."
    if fault["type"] == "string_too_short":
        return f"`{name}` is empty. Fill it in, or remove it."
    why = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should").partition(", unable")[0]
    return f"`{name}` cannot be {one_line(repr(fault['input']), 60)}: {why.rstrip('.')}."


def _unknown_key(key: str, table: str) -> str:
    unknown = f"unknown key {one_line(key, 60)!r}" + (f" in [{table}]" if table else "")
    if table == "prices" and key not in _TABLES[""]:
        return f'{unknown}. Write [prices."MODEL"], with the quotes, and below it: {", ".join(_TABLES[table])}.'
    if (home := next((name for name, keys in _TABLES.items() if key in keys), None)) is not None:
        return f"{unknown}. Move it " + (f"under [{home}]." if home else "above the first [table].")
    if close := get_close_matches(key.lower(), _TABLES[table], n=1):
        return f"{unknown}. Did you mean {close[0]!r}?"
    return f"{unknown}. Remove it, or use one of: {', '.join(_TABLES[table])}."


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
