"""Lock, write and remove folders, whatever links and permissions an agent left in them."""

import fcntl
import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(folder: Path) -> Iterator[int]:
    """Lock a folder against other processes, and yield the descriptor. No lock file is left, or needs free space."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def fill(top: Path, files: Mapping[str, bytes]) -> None:
    """Make a folder hold these files and nothing else."""
    remove(top)
    top.mkdir()
    write_into(top, files)


def write_into(top: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def write_whole(path: Path, text: str) -> None:
    """Replace a file so that a reader sees the old one or the new one, never half, even after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, encoding="utf-8", errors="replace")
    sync(draft)
    draft.replace(path)


def sync(*paths: Path) -> None:
    """Put these files and folders on the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def copy(source: Path, target: Path) -> None:
    """Copy a file or a folder to a new path. Links are not followed, and blocks are shared where the disk can."""
    target.parent.mkdir(parents=True, exist_ok=True)
    share = "-c" if sys.platform == "darwin" else "--reflink=auto"
    if subprocess.run(["cp", "-a", share, source, target], capture_output=True).returncode:
        remove(target)
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True, ignore=_not_copyable)
        elif os.path.lexists(source):
            shutil.copy2(source, target, follow_symlinks=False)


def _not_copyable(folder: str, names: list[str]) -> list[str]:
    """List what a command may leave behind and nobody can copy: sockets, pipes and unreadable files."""
    paths = (path for name in names if not (path := Path(folder, name)).is_symlink())
    return [path.name for path in paths if not (os.access(path, os.R_OK) and (path.is_file() or path.is_dir()))]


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
    """Add permission bits to a file or folder, but not through a link."""
    with suppress(OSError):
        mode = path.lstat().st_mode
        if not stat.S_ISLNK(mode) and mode & rights != rights:
            path.chmod(mode | rights)
