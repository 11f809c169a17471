"""Find the files of hidden checks, which the sandbox keeps from agents."""

import os
import shutil
import sys
from pathlib import Path

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.sandbox import toolchains
from nextleg.orchestrator.sandbox.lending import paths_named_by


def hidden_paths(goal: Goal, repository: Path) -> list[Path]:
    """List the files and folders that hidden checks name, which no agent may read."""
    shown = {path for check in goal.all_checks if not check.hidden for path in named_paths(check, repository)}
    named = {path for check in goal.hidden_checks for path in named_paths(check, repository)}
    return sorted(named - shown)


def named_paths(check: Check, repository: Path) -> list[Path]:
    """List what a check names by an absolute path, other than programs, system folders and the repository."""
    return sorted({path.resolve() for path in paths_named_by(check) if _can_hide(path, repository.resolve())})


def _can_hide(path: Path, repository: Path) -> bool:
    real = path.resolve()
    needed = (repository, Path.home().resolve(), Path(sys.prefix).resolve())
    return not (_is_program(path) or is_system(real) or any(place.is_relative_to(real) for place in needed))


def is_system(path: Path) -> bool:
    """Tell whether every command needs this path, so that naming it does not make it part of a check."""
    return toolchains.is_system(path) or toolchains.is_shared(path) or path.parts[1:2] in (("dev",), ("proc",))


def _is_program(path: Path) -> bool:
    """Tell whether this is an interpreter or a tool, as opposed to the check's own script."""
    if not (path.is_file() and os.access(path, os.X_OK)):
        return False
    return path.parent.name in ("bin", ".bin", "shims") or shutil.which(path.name) == str(path)
