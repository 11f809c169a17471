"""Confining a command to its own checkout."""

import errno
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..contract.errors import InputError
from ..contract.text import digest, one_line
from . import bubblewrap, seatbelt
from .credentials import credential_paths, pointed_at, settings_paths, without_credentials
from .scratch import OWN_TMP, Scratch
from .view import View

_ON_MACOS = sys.platform == "darwin"
_INSTALL = "Install bubblewrap (`sudo apt-get install bubblewrap`, or `sudo dnf install bubblewrap`)"
_ALLOW = (
    "Allow user namespaces (on Ubuntu, `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; "
    "in a container, its seccomp and AppArmor profiles decide)"
)


@dataclass(frozen=True)
class Access:
    """What a command gets beyond reading the system and writing its working directory."""

    network: bool = False
    readable: Sequence[Path] = ()
    """Paths that would otherwise be hidden. What is hidden inside one of them stays hidden."""
    writable: Sequence[Path] = ()
    secrets: Sequence[str] = ()
    """Names of secret-looking variables that it may see, and with them the files that they point at."""


@dataclass(frozen=True)
class Sandbox:
    hidden: Sequence[Path] = ()
    """Beyond the user's credentials: the state directory, the goal file, the files of hidden checks."""
    readable: Sequence[Path] = ()
    """What every command may read, even inside a hidden folder."""

    def wrap(
        self,
        argv: Sequence[str],
        cwd: Path,
        access: Access,
        scratch: Scratch | None = None,
        env: Mapping[str, str] = os.environ,
    ) -> list[str]:
        """`argv`, confined. Raises `OSError` if its program is not there, as starting it would without a sandbox."""
        program = _find_program(argv[0], cwd, env)
        readable = [*self.readable, *access.readable, *(path for name in access.secrets for path in pointed_at(name))]
        writable = [cwd, *access.writable, *([scratch.cache] if scratch else [])]
        view, lent = View(), []
        if not _ON_MACOS:
            lent = bubblewrap.empty_shared_folders(view, [*argv, str(program), *map(str, readable)], env)
        view.set("hidden", [*credential_paths(access.secrets), *bubblewrap.open_sockets(), *self.hidden])
        view.set("read", readable)
        view.set("write", writable)
        if view.right_to(program) == "hidden":
            raise FileNotFoundError(errno.ENOENT, "The sandbox hides this program", argv[0])
        settings = dict(_cleaned_settings(view))
        if _ON_MACOS or not scratch:
            view.set("hidden", settings)
        if _ON_MACOS:
            view.set("write", [scratch.tmp] if scratch else [])
            return [*seatbelt.arguments(view, access.network), *argv]
        words = bubblewrap.arguments(view, access.network, scratch, links=[*lent, *readable, *writable])
        for path, content in settings.items():
            words += ["--ro-bind", str(scratch.keep(digest(path), content)), str(path)] if scratch else []
        return [*words, "--chdir", str(cwd.resolve()), "--", *argv]

    def environment(self, scratch: Scratch) -> dict[str, str]:
        """Points tools at the folders that they may write."""
        return {**scratch.environment, "TMPDIR": str((scratch.tmp if _ON_MACOS else bubblewrap.TMP) / OWN_TMP)}


def _find_program(name: str, cwd: Path, env: Mapping[str, str]) -> Path:
    places = [cwd / name] if "/" in name else [cwd / folder / name for folder in os.get_exec_path(env)]
    if found := next((place for place in places if shutil.which(place)), None):
        return found.resolve()
    code = errno.EACCES if any(map(os.path.exists, places)) else errno.ENOENT
    raise OSError(code, os.strerror(code), name)


def _cleaned_settings(view: View) -> Iterator[tuple[Path, bytes]]:
    """The settings files in sight that hold credentials, each with what is left of it without them."""
    for path in settings_paths():
        with suppress(OSError):
            if path.is_file() and view.right_to(real := path.resolve()) == "read" and not view.names(real):
                content = real.read_bytes()
                if (cleaned := without_credentials(content)) != content:
                    yield real, cleaned


def sandbox_fault() -> str | None:
    """Why commands cannot be confined on this machine, with the remedy. None if they can."""
    program = shutil.which("sandbox-exec" if _ON_MACOS else "bwrap")
    if program is None:
        return f"No sandbox is installed. {'Put /usr/bin on PATH' if _ON_MACOS else _INSTALL}"
    if complaint := _try_out(program):
        remedy = "Start nextleg outside any other sandbox" if _ON_MACOS else _ALLOW
        return f"The sandbox does not work here ({complaint}). {remedy}"
    return None


@cache
def _try_out(program: str) -> str:
    words = seatbelt.arguments(View(), False) if _ON_MACOS else bubblewrap.arguments(View(), False, None, [])
    try:
        done = subprocess.run([program, *words[1:], "/bin/sh", "-c", ":"], capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return one_line(str(error))
    return (one_line(done.stderr.decode(errors="replace")) or f"exit {done.returncode}") if done.returncode else ""


def use_sandbox(mode: str, *, has_model: bool) -> bool:
    """Whether commands are confined. Refuses to give a model a shell with no sandbox, unless told to."""
    if mode == "off":
        return False
    fault = sandbox_fault()
    if fault and (mode == "on" or has_model):
        raise InputError(f"{fault}, or pass --sandbox off to let commands run with all your rights.")
    return not fault
