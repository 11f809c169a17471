"""Reading a goal file where it lies, with what git knows about it."""

from pathlib import Path

from ..contract.errors import InputError
from ..contract.goal import Goal
from ..contract.goal_file import load_goal
from .git import GitError, git


def read_goal(path: Path) -> Goal:
    goal = load_goal(path)
    if goal.hidden_checks and _is_tracked(path.resolve()):
        raise InputError(
            f"{path} holds a hidden check and is tracked by git, so every agent could read it in its checkout. "
            "Move the file out of the repository and commit its removal, or take `hidden` off the check."
        )
    return goal


def _is_tracked(path: Path) -> bool:
    """In the index or in HEAD: a run starts from HEAD, so `git rm --cached` alone hides nothing."""
    literal = {"GIT_LITERAL_PATHSPECS": "1"}
    try:
        staged = git(path.parent, "ls-files", "--", path.name, env=literal)
        return bool(staged or git(path.parent, "ls-tree", "HEAD", "--", path.name, env=literal))
    except (GitError, OSError):
        return False
