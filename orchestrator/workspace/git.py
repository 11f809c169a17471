"""Running git, with no hook and nothing inherited from a surrounding git command."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import IO

from ..contract.errors import InputError

_KEPT = (
    *("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSH", "GIT_EXEC_PATH"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"),
)
_NO_HOOKS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")
# A reftable has one lock for all refs, which any other git of the user's may hold for a moment.
_PATIENCE = ("-c", "reftable.lockTimeout=10000")


class GitError(Exception):
    pass


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        # Git has ended once its pipes close. With a timeout Python would sleep and poll, which slows a short command.
        return super().wait()


def start_git(
    cwd: Path, *args: str, env: Mapping[str, str] | None = None, stdin: int | IO[bytes] = PIPE, stderr: int = PIPE
) -> subprocess.Popen[bytes]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT)}
    return _Process(
        ["git", *_NO_HOOKS, *_PATIENCE, *args],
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
            output, complaints = process.communicate(stdin, timeout)
        except BaseException:
            process.kill()
            raise
    return subprocess.CompletedProcess(process.args, process.returncode, output, complaints)


def copy_objects(source: Path, env: Mapping[str, str], revisions: Iterable[str], target: Path) -> None:
    """Copy what these revisions reach from one repository to another. It streams, since a file may be of any size."""
    # The pack is taken apart at once, so deltas and compression would be wasted.
    pack = ("pack-objects", "-q", "--revs", "--stdout", "--window=0", "--compression=0")
    with start_git(source, *pack, env=env) as packer:
        assert packer.stdin and packer.stdout and packer.stderr
        with suppress(BrokenPipeError), packer.stdin:
            packer.stdin.write("".join(f"{revision}\n" for revision in revisions).encode())
        with start_git(target, "unpack-objects", "-q", stdin=packer.stdout) as unpacker:
            packer.stdout.close()
            complaints = packer.stderr.read() + unpacker.communicate()[1]
    if packer.returncode or unpacker.returncode:
        raise GitError(f"git could not copy objects to {target}: {complaints.decode(errors='replace').strip()}")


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
