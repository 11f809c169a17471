"""Read goal files, and write them as a person would."""

import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from .goal import Goal
from .model_file import load_model, parse_model


def load_goal(path: Path) -> Goal:
    return load_model(path, Goal, body="outcome")


def parse_goal(content: bytes, name: str) -> Goal:
    """Parse a goal. `name` stands in messages, and its suffix says whether the content is Markdown."""
    return parse_model(content, name, Goal, body="outcome")


def goal_values(goal: Goal) -> dict[str, Any]:
    """The goal as JSON values, in its shortest form and with the defaults left out."""
    values: dict[str, Any] = _shortened(json.loads(goal.model_dump_json(exclude_defaults=True)))
    return values


def dump_goal(goal: Goal) -> str:
    return dump_yaml(goal_values(goal))


def dump_yaml(values: Mapping[str, Any]) -> str:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 2**30  # A command that is folded over lines is hard to copy.
    stream = io.StringIO()
    yaml.dump(_styled(dict(values)), stream)
    return stream.getvalue()


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return value["run"] if list(value) == ["run"] else {k: _shortened(v) for k, v in value.items() if v != {}}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def _styled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _styled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if not isinstance(value, str):
        return value
    # Escapes keep what a reader would tidy away or a terminal would obey.
    if not re.sub("[\n\t\u200c\u200d]", "", value).isprintable() or re.search(
        r"^[ \t]+$|^[- ]*\w+:\t|\A[“‘]", value, re.M
    ):
        return DoubleQuotedScalarString(value)
    return LiteralScalarString(value) if "\n" in value else value
