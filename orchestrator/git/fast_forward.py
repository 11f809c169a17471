"""Move the user's checkout to a later commit: all or nothing, and never over a file that git does not hold.

Git does the writing, so the user's filters apply. It writes file by file and cannot undo that, so the files at stake
are first copied to a backup folder. That is put back if git fails, or by the next `apply` if git was killed.
"""

import filecmp
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import one_line

from .commands import GitError, git, git_bytes, resolve, start_git
from .folders import locked

# Spelt out, since the user's settings may choose otherwise.
_MERGE = ("merge", "-q", "--ff-only", "--no-squash", "--commit", "--no-autostash", "--no-overwrite-ignore")
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}
_GIT_START_SECONDS = 10


@contextmanager
def lock_worktree(root: Path) -> Iterator["Worktree"]:
    """Wait for any other `apply` in this checkout, and undo what a killed one left."""
    git_dir = Path(git(root, "rev-parse", "--absolute-git-dir"))
    with locked(git_dir) as lock:
        worktree = Worktree(root, git_dir, lock)
        worktree.recover()
        for marker, operation in _UNFINISHED.items():
            if (git_dir / marker).exists():
                raise InputError(f"A {operation} of yours is in progress. Finish it or abort it, then apply again.")
        yield worktree


@dataclass(frozen=True)
class Worktree:
    """The user's own checkout."""

    root: Path
    git_dir: Path
    lock: int

    @property
    def _backup(self) -> Path:
        """Holds `files/`, and once that is complete `commits`, which names the old HEAD and the new."""
        return self.git_dir / "nextleg-apply"

    def refuse_clashes(self, old: str | None, new: str) -> None:
        """Raise `InputError` if going from `old` to `new` would touch anything that is not committed."""
        changes = self._changes(old, new)
        status = self._list("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
        if edited := [row[3:] for row in status if row[3:] in changes]:
            where, remedy = one_line(", ".join(edited), 500), "Commit or stash them, then apply again."
            raise InputError(f"You have uncommitted changes in {where}. Nothing was changed. {remedy}")
        # By inode, since a disk may take two spellings for one name.
        leaving = {_inode(self.root / path) for path in self._files(p for p, how in changes.items() if how == "D")}
        added = (path for path, how in changes.items() if how == "A")
        in_the_way = {file for path in added for file in self._files_blocking(path) if _inode(file) not in leaving}
        if names := ", ".join(sorted(str(file.relative_to(self.root)) for file in in_the_way)):
            raise InputError(
                f"The work would replace {one_line(names, 500)}, which git does not track under that name. "
                "Nothing was changed. Move that away, then apply again."
            )

    def fast_forward(self, old: str | None, new: str) -> None:
        """Move HEAD, the index and the files from `old` to `new`. If this raises an error, they are as they were."""
        if resolve(self.root, "HEAD") != old:
            raise InputError("Your HEAD moved while the work was being checked. Nothing was changed. Apply again.")
        self.refuse_clashes(old, new)
        try:
            self._back_up(old, new)
        except OSError:
            self._drop_backup()
            raise
        # Git outlives a kill of this process, and finishes. With the lock as its input, it holds that until then.
        with start_git(self.root, *_MERGE, new, stdin=self.lock) as merge:
            message = merge.communicate()[1].decode(errors="replace").strip()
        if resolve(self.root, "HEAD") == old:
            self._restore(old, new, may_replace=lambda path: True)
            raise GitError(message or "git was killed")
        self._drop_backup()

    def recover(self) -> None:
        """Undo the half of an `apply` whose git was killed. Files that the user has edited since stay."""
        note = self._backup / "commits"
        old, _, new = (note.read_text() if note.exists() else "").partition(" ")
        if new and (resolve(self.root, "HEAD") or "") == old:
            with suppress(FileNotFoundError):
                # Git takes this lock as it starts and fills it as it ends, so any other git's is later or not empty.
                status = (index_lock := self.git_dir / "index.lock").stat()
                if not status.st_size and 0 <= status.st_mtime - note.stat().st_mtime < _GIT_START_SECONDS:
                    index_lock.unlink()
            self._restore(old or None, new, may_replace=lambda path: self._was_written_from(new, path))
        self._drop_backup()

    def _back_up(self, old: str | None, new: str) -> None:
        (self._backup / "files").mkdir(parents=True)
        for path in self._files(path for path, how in self._changes(old, new).items() if how != "A"):
            (copy := self._backup / "files" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.root / path, copy, follow_symlinks=False)
        (draft := self._backup / "draft").write_text(f"{old or ''} {new}")
        draft.rename(self._backup / "commits")

    def _restore(self, old: str | None, new: str, may_replace: Callable[[str], bool]) -> None:
        """Put the backup back. Removing and renaming need no room on the disk."""
        changes, copies = self._changes(old, new), self._backup / "files"
        try:
            for path in self._files(changes):
                file, copy = self.root / path, copies / path
                is_changed = changes[path] == "A" or (_is_file(copy) and not _are_equal(file, copy))
                if is_changed and may_replace(path):
                    file.unlink()
                    with suppress(OSError):
                        os.removedirs(file.parent)
            for path in changes:
                if _is_file(copies / path) and not any(self._files_blocking(path)):
                    shutil.rmtree(self.root / path, ignore_errors=True)  # Git may have made empty folders there.
                    (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(copies / path, self.root / path)
            if staged := changes.keys() - self._list("diff-index", "--cached", "--name-only", "-z", new):
                paths = os.fsencode("".join(f":(literal){path}\0" for path in staged))
                from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
                git(self.root, "reset", "-q", self._tree(old), *from_input, stdin=paths)
        except (OSError, GitError) as error:
            raise InputError(
                f"Git stopped half way, and your files could not all be put back: {error}\n"
                f"Copies are in {copies}. Mend the cause and apply again, which first puts them back."
            ) from None
        self._drop_backup()

    def _drop_backup(self) -> None:
        with suppress(OSError):
            (self._backup / "commits").unlink()
        shutil.rmtree(self._backup, ignore_errors=True)

    def _was_written_from(self, commit: str, path: str) -> bool:
        """Whether the file holds what `commit` has for it, or the start of that, so that removing it loses nothing."""
        file = self.root / path
        content = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
        return git_bytes(self.root, "cat-file", "--filters", f"{commit}:{path}", ok=(0, 128)).startswith(content)

    def _files_blocking(self, path: str) -> Iterator[Path]:
        """Yield the files and links in the way of `path`: one at it or above it, or all below it."""
        place = self.root
        for name in path.split("/"):
            if _is_file(place := place / name):
                yield place
                return
        for folder, folders, files in os.walk(place, onerror=_unless_missing):
            yield from filter(_is_file, (Path(folder, name) for name in (*folders, *files)))

    def _files(self, paths: Iterable[str]) -> list[str]:
        """Return those paths that are files or links on the disk, and are not reached through a link."""
        return [path for path in paths if next(self._files_blocking(path), None) == self.root / path]

    def _changes(self, old: str | None, new: str) -> dict[str, str]:
        """Return git's status letter for each path that differs."""
        fields = self._list("diff-tree", "-r", "-z", "--no-renames", "--name-status", self._tree(old), new)
        return dict(zip(fields[1::2], fields[::2], strict=True))

    def _tree(self, commit: str | None) -> str:
        return commit or git(self.root, "hash-object", "-t", "tree", "--stdin")

    def _list(self, *args: str) -> list[str]:
        return git(self.root, *args, env={"GIT_OPTIONAL_LOCKS": "0"}).split("\0")[:-1]


def _is_file(path: Path) -> bool:
    """Whether anything but a folder is there. A link counts as a file, wherever it leads."""
    return path.is_symlink() or (path.exists() and not path.is_dir())


def _are_equal(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return one.stat().st_mode == other.stat().st_mode and filecmp.cmp(one, other, shallow=False)


def _inode(path: Path) -> tuple[int, int]:
    return path.lstat().st_dev, path.lstat().st_ino


def _unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
