"""Looking at and clearing up folders that an agent has had its way with."""

import os
import shutil
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_SMALL = 300
"""Up to so many files are looked at sooner than a process could be started to do it."""


def small_walk(top: Path) -> dict[str, os.stat_result] | None:
    """Everything in a folder by path, and itself as "". None if it is large, or if any of it cannot be read."""
    try:
        found, folders = {"": top.lstat()}, [""]
        for folder in folders:
            with os.scandir(f"{top}/{folder}") as entries:
                for entry in entries:
                    found[folder + entry.name] = entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{entry.name}/")
                    if len(found) > _SMALL:
                        return None
    except OSError:
        return None
    return found


def fill(top: Path, files: Mapping[str, bytes]) -> None:
    """Make a folder hold these files and nothing else. What is already right stays, since most of it usually is."""
    folders = {"", *(name[:at] for name in files for at, letter in enumerate(name) if letter == "/")}
    found = small_walk(top) or {}
    if not found or not all(_is_plain(facts, name in folders) for name, facts in found.items()):
        remove(top)
        found = {}
    for name in found.keys() - folders:
        if name not in files or found[name].st_size != len(files[name]) or (top / name).read_bytes() != files[name]:
            (top / name).unlink()
            del found[name]
    for name in sorted(folders - found.keys()):
        (top / name).mkdir()
    for name in files.keys() - found.keys():
        (top / name).write_bytes(files[name])


def _is_plain(facts: os.stat_result, is_folder: bool) -> bool:
    if is_folder:
        return stat.S_ISDIR(facts.st_mode) and facts.st_mode & stat.S_IRWXU == stat.S_IRWXU
    return stat.S_ISREG(facts.st_mode) and facts.st_mode & stat.S_IRWXU == stat.S_IRUSR | stat.S_IWUSR


def remove(path: Path) -> None:
    """Remove whatever is at `path`, without following a link that an agent left there."""
    try:
        _remove(path)
    except PermissionError:
        grant(path.parent, stat.S_IRWXU)
        unlock(path)
        _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def unlock(top: Path) -> None:
    """Let the owner read every file and change every folder again, and take away what would block git."""
    if top.is_symlink():
        return
    grant(top, stat.S_IRWXU)
    for folder, folders, files in os.walk(top):
        for name in folders:
            grant(Path(folder, name), stat.S_IRWXU)
        for name in files:
            grant(path := Path(folder, name), stat.S_IRUSR)
            if name in (".gitignore", ".gitattributes") and path.is_fifo():
                path.unlink()


def grant(path: Path, rights: int) -> None:
    with suppress(OSError):
        mode = path.lstat().st_mode
        if not stat.S_ISLNK(mode) and mode & rights != rights:
            path.chmod(mode | rights)
