"""Read the user's uncommitted work, and lay changes over it. Their index and their branches are never touched."""

import os
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.paths import matching

from .commands import NOBODY, GitError, git, pipe, resolve
from .store import IGNORED_BY_DEFAULT


class Uncommitted(NamedTuple):
    changed: set[str]
    """The files that git tracks, or that are staged, and that differ from HEAD."""
    untracked: set[str]
    """Without ignored files, installed packages and nested repositories."""


def find_uncommitted(repository: Path) -> Uncommitted:
    try:
        status = git(
            repository, "status", "--porcelain", "-z", "-uall", "--no-renames", env={"GIT_OPTIONAL_LOCKS": "0"}
        )
    except GitError as error:  # A filter without its key, for one.
        raise InputError(f"Mend what git names in {repository}, and try again. {error}") from None
    rows = [row for row in status.split("\0")[:-1] if not row.endswith("/")]
    untracked = {row[3:] for row in rows if row.startswith("??")}
    virtualenvs = [f"/{path.removesuffix('pyvenv.cfg')}" for path in untracked if path.endswith("/pyvenv.cfg")]
    installed = matching([*IGNORED_BY_DEFAULT, *virtualenvs], untracked)
    return Uncommitted({row[3:] for row in rows if not row.startswith("??")}, untracked.difference(installed))


def commit_files(repository: Path, paths: Iterable[str]) -> str:
    """Make a commit on top of HEAD, on no branch, that holds these files as they are now."""
    head = resolve(repository, "HEAD")
    with TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        git(repository, "read-tree", head or "--empty", env=index)
        names = os.fsencode("".join(f"{path}\0" for path in sorted(paths)))
        git(repository, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names, env=index)
        tree = git(repository, "write-tree", env=index)
    parent = ["-p", head] if head else []
    return git(repository, *NOBODY, "commit-tree", tree, *parent, "-m", "Uncommitted work, taken in by --dirty")


def differing(repository: Path, before: str, after: str) -> set[str]:
    """List the files that differ between two commits."""
    return set(git(repository, "diff-tree", "-r", "-z", "--name-only", before, after).split("\0")[:-1])


def patch_files(repository: Path, before: str, after: str) -> None:
    """Make in the working tree the changes that lead from one commit to another. If one does not fit, none is made."""
    diff = ["diff-tree", "-p", "--binary", before, after]
    try:
        pipe((repository, diff, {}), (repository, ["apply", "--whitespace=nowarn"], {}))
    except GitError as error:
        raise InputError(f"The work does not fit your files, which commit {before[:12]} holds too. {error}") from None
