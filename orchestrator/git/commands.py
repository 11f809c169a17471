"""Run git, with no hook and nothing inherited from a surrounding git command."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryFile
from typing import IO

from nextleg.orchestrator.contract.errors import InputError

_KEPT = (
    *("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSH", "GIT_LFS_", "GIT_EXEC_PATH"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"),
)
NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
_NO_HOOKS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")
# A reftable has one lock for all refs, which any other git of the user's may hold for a moment.
_LOCK_TIMEOUT = ("-c", "reftable.lockTimeout=10000")
# The ledger names objects and branches, so they reach the disk first. By default a power cut can leave them empty.
_DURABLE = ("-c", "core.fsync=loose-object,reference")
NOBODY = ("-c", "user.name=nextleg", "-c", "user.email=nextleg@localhost", "-c", "commit.gpgSign=false")
"""Options for a commit that is not the user's."""

Invocation = tuple[Path, Sequence[str], Mapping[str, str]]
"""A folder, git's arguments and more variables."""


class GitError(Exception):
    pass


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        # Git has ended once its pipes close. With a timeout Python would sleep and poll, which slows a short command.
        return super().wait()


def start_git(
    cwd: Path,
    *args: str,
    env: Mapping[str, str] | None = None,
    stdin: int | IO[bytes] = PIPE,
    stderr: int | IO[bytes] = PIPE,
) -> subprocess.Popen[bytes]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT)}
    return _Process(
        ["git", *_NO_HOOKS, *_LOCK_TIMEOUT, *_DURABLE, *args],
        cwd=cwd,
        stdin=stdin,
        stdout=PIPE,
        stderr=stderr,
        env={**inherited, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", **(env or {})},
        start_new_session=True,  # Ctrl-C is for nextleg to handle; git finishes its write.
    )


def try_git(
    cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    with start_git(cwd, *args, env=env) as process:
        try:
            output, messages = process.communicate(stdin, timeout)
        except BaseException:
            process.kill()
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, output, messages)


def pipe(first: Invocation, second: Invocation, stdin: bytes = b"") -> str:
    """Pipe one git command into another, and return the output. It streams, since a file may be of any size."""
    with TemporaryFile() as errors:
        with start_git(first[0], *first[1], env=first[2], stderr=errors) as writer:
            assert writer.stdin and writer.stdout
            with suppress(BrokenPipeError), writer.stdin:
                writer.stdin.write(stdin)
            with start_git(second[0], *second[1], env=second[2], stdin=writer.stdout) as reader:
                writer.stdout.close()
                output, messages = reader.communicate()
        if writer.returncode or reader.returncode:
            errors.seek(0)
            cause = (errors.read() + messages).decode(errors="replace").strip()
            raise GitError(f"git {first[1][0]}, or the git that read from it, failed: {cause}")
    return output.decode().strip()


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
    """Return the commit that `ref` names, or None."""
    return git(repository, "rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}", ok=(0, 1)) or None
