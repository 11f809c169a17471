"""Read goal files, and write them as a person would."""

import io
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.git.commands import GitError, find_repository, git

from .model_file import load_model, parse_model
from .reading import read_text


def load_goal(path: Path) -> Goal:
    """Read a goal file.

    Args:
        path: A file in YAML or JSON, or in Markdown with front matter.

    Raises:
        InputError: The file is no goal. The message gives the line, the cause and the remedy.
    """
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


def read_goal(path: Path) -> Goal:
    """Load a goal file, and refuse one whose hidden checks git would show to agents."""
    goal = load_goal(path)
    if goal.hidden_checks and _is_tracked(path.resolve()):
        raise InputError(
            f"{path} holds a hidden check and is tracked by git, so every agent could read it in its checkout. "
            "Move the file out of the repository and commit its removal, or take `hidden` off the check."
        )
    return goal


def read_document(path: Path) -> str | None:
    """Return the text of a plain document, such as a specification. Returns None for a goal file, even a broken one."""
    if path.suffix.lower() not in (".md", ".markdown", ".txt", ".rst"):
        return None
    text = read_text(path).strip()
    front_matter = re.match(r"---[ \t]*\n(.*?)^---", text, re.S | re.M)
    # Front matter with only a title or a date belongs to the document.
    has_goal_keys = front_matter and re.search(rf"\b({'|'.join(Goal.model_fields)})\W?:", front_matter[1])
    is_goal = has_goal_keys or re.search(r"""^outcome:|\A(```.*\n)?\s*\{|\A```.*\n---""", text, re.M)
    return None if is_goal or not text else text


def repository_around(folder: Path) -> Path | None:
    try:
        return find_repository(folder)
    except InputError:
        return None


def path_checker(folder: Path, goal: Goal) -> Callable[[str], bool]:
    """Says whether a run from `folder` would find a path: in HEAD, or carried. Outside a repository, on the disk."""
    repository = repository_around(folder)
    if repository is None:
        return lambda path: os.path.lexists(folder / path)
    listing = git(repository, "ls-tree", "-rtz", "--name-only", "HEAD", ok=(0, 128))
    return {*listing.split("\0"), *goal.carry}.__contains__


def _is_tracked(path: Path) -> bool:
    """In the index or in HEAD: a run starts from HEAD, so `git rm --cached` alone hides nothing."""
    literal = {"GIT_LITERAL_PATHSPECS": "1"}
    try:
        staged = git(path.parent, "ls-files", "--", path.name, env=literal)
        return bool(staged or git(path.parent, "ls-tree", "HEAD", "--", path.name, env=literal))
    except (GitError, OSError):
        return False
