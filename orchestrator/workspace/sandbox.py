"""Confining a command to its own checkout."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..contract.errors import InputError


@dataclass(frozen=True)
class Access:
    """What a command gets beyond reading the system and writing its working directory."""

    network: bool = False
    readable: Sequence[Path] = ()
    """Paths that would otherwise be hidden."""
    writable: Sequence[Path] = ()
    secrets: Sequence[str] = ()
    """Names of secret-looking variables that it may see."""


@dataclass(frozen=True)
class Sandbox:
    hidden: Sequence[Path] = ()
    """Beyond the user's credentials: the state directory, the goal file, the files of hidden checks."""
    readable: Sequence[Path] = ()
    """What every command may read, even inside a hidden folder."""

    def wrap(self, argv: Sequence[str], cwd: Path, access: Access) -> list[str]:
        words = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid"]
        words += [] if access.network else ["--unshare-net"]
        for path in self.hidden:
            words += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", "/dev/null", str(path)]
        for path in (*self.readable, *access.readable):
            words += ["--ro-bind-try", str(path), str(path)]
        for path in (cwd, *access.writable):
            words += ["--bind-try", str(path), str(path)]
        return [*words, "--chdir", str(cwd), "--", *argv]


def use_sandbox(mode: str, *, has_model: bool) -> bool:
    """Whether commands are confined. Refuses to give a model a shell with no sandbox, unless told to."""
    if mode == "off":
        return False
    if shutil.which("bwrap"):
        return True
    if mode == "on" or has_model:
        raise InputError("No sandbox is installed. Run `apt-get install bubblewrap`, or pass --sandbox off.")
    return False
