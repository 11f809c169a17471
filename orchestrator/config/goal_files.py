"""Reading a goal file where it lies, with what git knows about it."""

import os
from collections.abc import Callable
from pathlib import Path

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.goal_file import load_goal
from nextleg.orchestrator.git.commands import GitError, find_repository, git


def read_goal(path: Path) -> Goal:
    """Load a goal file, and refuse one whose hidden checks git would show to agents."""
    goal = load_goal(path)
    if goal.hidden_checks and _is_tracked(path.resolve()):
        raise InputError(
            f"{path} holds a hidden check and is tracked by git, so every agent could read it in its checkout. "
            "Move the file out of the repository and commit its removal, or take `hidden` off the check."
        )
    return goal


def repository_around(folder: Path) -> Path | None:
    try:
        return find_repository(folder)
    except InputError:
        return None


def finder(folder: Path, goal: Goal) -> Callable[[str], bool]:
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
