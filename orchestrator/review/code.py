"""Copy the code that a review holds its documents against."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.git.commands import try_git


def code_files(path: Path) -> dict[Path, Path]:
    """List the files by their place in the copy. What git ignores, and outside git what is hidden, may be secret."""
    if path.is_file():
        return {Path(path.name): path.resolve()}
    if not path.is_dir():
        raise InputError(f"--against names {path}, which does not exist. Name the code's folder, or one file.")
    home = state_home().resolve()
    files = {name: path / name for name in _names(path) if not (path.resolve() / name).is_relative_to(home)}
    if not files:
        raise InputError(f"--against names {path}, which holds no files. Name the code's folder, or one file.")
    return files


def _names(folder: Path) -> list[Path]:
    listed = try_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
    if not listed:
        found = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
        return [name for name in found if not any(part.startswith(".") for part in name.parts)]
    names = []
    for name in map(Path, os.fsdecode(listed).split("\0")[:-1]):
        is_submodule = (folder / name / ".git").exists() and not (folder / name).is_symlink()
        names += [name / inner for inner in _names(folder / name)] if is_submodule else [name]
    return names


def copy_code(path: Path, target: Path) -> None:
    """Copy the files as they are now. A link stays a link, so nothing outside is copied."""
    for name, source in code_files(path).items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        # Git also lists deleted files and empty submodules.
        with suppress(FileNotFoundError, IsADirectoryError, PermissionError, shutil.SpecialFileError):
            shutil.copy(source, target / name, follow_symlinks=False)
