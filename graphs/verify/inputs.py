"""Find the goal and the commits for `verify`. A tracked goal is read from the base, so the work cannot change it."""

import os
from dataclasses import dataclass
from pathlib import Path

from nextleg.orchestrator.config.goal_file import load_goal, parse_goal
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.git.commands import find_repository, git, git_bytes, resolve


@dataclass(frozen=True)
class VerifyInput:
    repository: Path
    goal: Goal
    goal_file: Path
    tracked_as: str | None
    """The goal's path in the repository, if it was read from the base."""
    base: str
    """The merge base, as a pull request is judged."""
    head: str


def read_input(goal_file: Path, base: str, head: str, folder: Path) -> VerifyInput:
    repository = find_repository(folder)
    tip, head_commit = _commit(repository, "--base", base), _commit(repository, "--head", head)
    if not (fork := git(repository, "merge-base", tip, head_commit, ok=(0, 1))):
        remedy = "If this clone is shallow, run `git fetch --unshallow`; otherwise name another --base."
        raise InputError(f"{base} and {head} have no commit in common here. {remedy}")
    path = Path(os.path.normpath(folder.absolute() / goal_file))
    for name in _names_in(repository, path):
        if (content := _read(repository, tip, name)) is not None:
            return VerifyInput(repository, _tracked_goal(content, f"{base}:{name}"), path, name, fork, head_commit)
        if git(repository, "--literal-pathspecs", "ls-tree", "-r", head_commit, "--", name):
            remedy = "Merge it first, or read it and name a copy outside the repository."
            raise InputError(f"{name} is in {head} but not in {base}, so the work would set its own goal. {remedy}")
    return VerifyInput(repository, load_goal(path), path, None, fork, head_commit)


def _commit(repository: Path, flag: str, ref: str) -> str:
    if not ref.strip() or (commit := resolve(repository, ref)) is None:
        raise InputError(f"{flag} {ref!r} names no commit here. Check the name, or fetch it first.")
    return commit


def _names_in(repository: Path, path: Path) -> list[str]:
    """List the path's names in the repository: first as written, since the work may have put a link along it."""
    tops = [folder for folder in reversed(path.parents) if os.path.realpath(folder) == str(repository)]
    real = Path(os.path.realpath(path))
    names = [path.relative_to(top) for top in tops[:1]]
    names += [real.relative_to(repository)] if repository in real.parents else []
    return list(dict.fromkeys(map(str, names)))


def _read(repository: Path, commit: str, name: str) -> bytes | None:
    request = os.fsencode(f"{commit}:{name}\n")
    header, _, rest = git_bytes(repository, "cat-file", "--batch", "--follow-symlinks", stdin=request).partition(b"\n")
    return rest[:-1] if header.split()[1] == b"blob" and not header.endswith(b" missing") else None


def _tracked_goal(content: bytes, name: str) -> Goal:
    goal = parse_goal(content, name)
    if goal.hidden_checks:
        remedy = "Keep a goal with hidden checks outside the repository, or take `hidden` off."
        raise InputError(f"{name} has a hidden check, but it is tracked, so every agent can read it. {remedy}")
    return goal
