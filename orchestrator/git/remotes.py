"""Choose a clone's remotes, fetch from them and push to them, as the user's own git would."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import clip

from .commands import git

_HOSTED = re.compile(r"(?:(?:https?|ssh|git)://)?(?:[^@/]+@)?(\w[\w.-]*)(?::\d+)?[:/]([\w.-]+)/([\w.-]+?)(?:\.git)?/?")


class PushTarget(NamedTuple):
    clone: Path
    name: str

    @property
    def hosted_as(self) -> list[str]:
        """The host, the owner and the name in its address. An SSH alias gives no host, and a folder nothing."""
        parts = _HOSTED.fullmatch(url := _setting(self.clone, f"remote.{self.name}.url"))
        if not parts or ":" not in url:
            return []
        host, owner, name = parts.groups()
        is_alias = not url.startswith("http") and not re.search(r"\.[a-z]+$", host)
        return [owner, name] if is_alias else [host.removeprefix("ssh."), owner, name]

    def branches(self, *names: str) -> dict[str, str]:
        """Ask which of these branches it has, each with its commit."""
        listing = self._talk("ls-remote", self.name, *(f"refs/heads/{name}" for name in names))
        tips = {ref: commit for commit, ref in map(str.split, listing.splitlines())}
        return {name: tips[f"refs/heads/{name}"] for name in names if f"refs/heads/{name}" in tips}

    def default_branch(self) -> str:
        match = re.match(r"ref: refs/heads/(\S+)", self._talk("ls-remote", "--symref", self.name, "HEAD"))
        return match[1] if match else ""

    def fetch(self, branch: str) -> None:
        self._talk("fetch", "-q", "--no-tags", "--no-recurse-submodules", self.name, f"refs/heads/{branch}")

    def push(self, commit: str, branch: str) -> None:
        """Push one commit with its history. It is never forced, and takes no tag or submodule along."""
        self._talk("push", "--no-follow-tags", "--recurse-submodules=no", self.name, f"{commit}:refs/heads/{branch}")

    def _talk(self, *args: str) -> str:
        # With the user's hooks and terminal: one may ask for a passphrase, and git-lfs uploads in `pre-push`.
        done = subprocess.run(["git", *args], cwd=self.clone, capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = clip(f"{done.stdout}{done.stderr}".strip(), 2000)
            raise InputError(f"`git {args[0]} {self.name}` failed. Mend what it names, then try again.\n{cause}")
        return done.stdout


def remotes_for_pull_request(clone: Path) -> tuple[PushTarget, PushTarget]:
    """Return the remote to push to, and the one to open a pull request in. As for `gh`, `upstream` is the latter."""
    names, branch = git(clone, "remote").split(), _current_branch(clone)
    tracked = _setting(clone, f"branch.{branch}.remote")
    chosen = [_setting(clone, f"branch.{branch}.pushRemote"), _setting(clone, "remote.pushDefault")]
    usual = ["origin" if tracked == "upstream" else tracked, "origin", tracked, *(names if len(names) == 1 else [])]
    if not (push := next((name for name in (*chosen, *usual) if name in names), None)):
        remedy = "Choose one with `git config remote.pushDefault NAME`" if names else "Run `git remote add origin URL`"
        raise InputError(f"{clone} has no remote to push to. {remedy}.")
    target = next(name for name in ("upstream", tracked, "origin", push) if name in names)
    return PushTarget(clone, push), PushTarget(clone, target)


def followed_branches(clone: Path) -> list[str]:
    """List the names that the current branch may have on a remote."""
    branch = _current_branch(clone)
    return [name for name in (_setting(clone, f"branch.{branch}.merge").removeprefix("refs/heads/"), branch) if name]


def _current_branch(clone: Path) -> str:
    return git(clone, "branch", "--show-current")


def _setting(clone: Path, key: str) -> str:
    return git(clone, "config", key, ok=(0, 1))
