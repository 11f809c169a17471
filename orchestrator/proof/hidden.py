"""Keeping hidden checks hidden."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from ..contract.checks import Check
from ..contract.goal import Goal

# Every command needs these, so naming one does not make it part of a check.
_SYSTEM = ("/bin", "/sbin", "/usr", "/lib", "/lib64", "/etc", "/dev", "/proc", "/sys", "/nix", "/opt/homebrew")
_SHARED = ("/tmp", "/var", "/var/tmp", "/opt", "/private/tmp")


def hidden_paths(goal: Goal, repository: Path) -> list[Path]:
    """The files and folders that hidden checks name, which no agent may read."""
    shown = {path for check in goal.all_checks if not check.hidden for path in named_paths(check, repository)}
    named = {path for check in goal.hidden_checks for path in named_paths(check, repository)}
    return sorted(named - shown)


def named_paths(check: Check, repository: Path) -> list[Path]:
    """What a check names by an absolute path, other than programs, system folders and the repository."""
    text = " ".join(filter(None, (check.run, check.fast, check.serve)))
    try:
        words = shlex.split(text)
    except ValueError:
        words = text.split()
    # A path may be a whole word, spaces and all, or sit inside one: `--config=/a/b`, `open('/a/b')`.
    words += re.findall(r"""(?<![\w./}])(?:~|\$\{?\w+\}?)?/[^\s'"`;|&<>(),:=]+""", text)
    words += filter(None, (check.file, check.screenshot))
    found = {path for word in words for path in _existing(word)}
    return sorted({path.resolve() for path in found if _can_hide(path, repository.resolve())})


def _existing(word: str) -> list[Path]:
    expanded = os.path.expandvars(os.path.expanduser(word))  # noqa: PTH111 - leaves an unknown ~user alone
    if not expanded.startswith("/") or not expanded.strip("/"):
        return []
    try:
        return [Path(expanded)] if Path(expanded).exists() else list(Path("/").glob(expanded.lstrip("/")))
    except (OSError, ValueError):
        return []


def _can_hide(path: Path, repository: Path) -> bool:
    real = path.resolve()
    needed = (repository, Path.home().resolve(), Path(sys.prefix).resolve())
    return not (_is_program(path) or is_system(real) or any(place.is_relative_to(real) for place in needed))


def is_system(path: Path) -> bool:
    return str(path) in _SHARED or any(path.is_relative_to(folder) for folder in _SYSTEM)


def _is_program(path: Path) -> bool:
    """An interpreter or a tool, as opposed to the check's own script."""
    if not (path.is_file() and os.access(path, os.X_OK)):
        return False
    return path.parent.name in ("bin", ".bin", "shims") or shutil.which(path.name) == str(path)
