"""Running git, with no hook and nothing inherited from a surrounding git command."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ..contract.errors import InputError

_KEPT = (
    *("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSH", "GIT_EXEC_PATH"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"),
)
_NO_HOOKS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")


class GitError(Exception):
    pass


def try_git(
    cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT)}
    return subprocess.run(
        ["git", *_NO_HOOKS, *args],
        cwd=cwd,
        input=stdin,
        capture_output=True,
        timeout=timeout,
        env={**inherited, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", **(env or {})},
        start_new_session=True,  # Ctrl-C is for nextleg to handle; git finishes its write.
    )


def git_bytes(
    cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, ok: tuple[int, ...] = (0,)
) -> bytes:
    done = try_git(cwd, *args, stdin=stdin, env=env)
    if done.returncode not in ok:
        raise GitError(f"git {args[0]} failed: {(done.stderr or done.stdout).decode(errors='replace').strip()}")
    return done.stdout


def git(
    cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, ok: tuple[int, ...] = (0,)
) -> str:
    return os.fsdecode(git_bytes(cwd, *args, stdin=stdin, env=env, ok=ok)).removesuffix("\n")


def find_repository(folder: Path) -> Path:
    try:
        return Path(git(folder, "rev-parse", "--show-toplevel"))
    except FileNotFoundError:
        raise InputError(f"Cannot run git in {folder}. Check that the folder exists and git is installed.") from None
    except GitError as error:
        cause = "" if "not a git repository" in str(error) else f" ({error})"
        raise InputError(f"{folder} is not in a git repository{cause}. Go to one, or run `git init` here.") from None


def resolve(repository: Path, ref: str) -> str | None:
    """The commit that `ref` names, or None."""
    return git(repository, "rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}", ok=(0, 1)) or None


def has_uncommitted_work(repository: Path, besides: str | None = None) -> bool:
    paths = []
    if besides and Path(besides).is_relative_to(repository):
        paths = ["--", f":(exclude,literal){Path(besides).relative_to(repository)}"]
    return bool(git(repository, "status", "--porcelain", *paths, env={"GIT_OPTIONAL_LOCKS": "0"}))
