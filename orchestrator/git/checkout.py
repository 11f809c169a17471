"""A folder that holds one tree of the store at a time.

Its content is tracked with a private index outside the folder, so nothing that an agent does to git matters.
The `.git` inside is only a convenience for whoever works there, and nextleg never runs git on it.
"""

import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired
from tempfile import TemporaryDirectory

from nextleg.orchestrator.config.home import is_full_disk

from .commands import GitError, git, try_git
from .filters import FilterError
from .folders import fill, grant, remove, unlock
from .store import HANDOFF, Store, exact_pattern
from .submodules import missing_submodules, with_submodules
from .trees import GITLINK

_ACCEPTED, _THIS = "accepted work", "this checkpoint"
CONFLICT_MARK = f"<<<<<<< {_ACCEPTED}"
STUCK_SECONDS = 120
_MOST_CLEANINGS = 20
_BROKEN_INDEX = re.compile(rb"index file (corrupt|smaller)")


class Checkout:
    def __init__(self, store: Store, path: Path) -> None:
        self.store = store
        self.path = path
        self.submodule_edits: list[str] = []
        """The files inside submodules that the last snapshot found changed, and left out."""
        self.refused: dict[str, str] = {}
        """The files that the last snapshot left out because they could not be stored, each with the reason."""
        self._was_reset = False
        self._last_snapshot: str | None = None
        self._index = path.with_name(f"{path.name}.index")
        self._tree_file = path.with_name(f"{path.name}.tree")
        self._left_out_file = path.with_name(f"{path.name}.left-out")

    def exists(self) -> bool:
        return self._is_folder() and self._index.exists()

    def matches_snapshot(self, tree: str) -> bool:
        """Tell whether the last action was a snapshot that gave `tree`, so that a reset would change nothing."""
        left_out = self.submodule_edits or self.refused
        return self._last_snapshot == tree and self._was_reset and not left_out and self.exists()

    def reset(self, tree: str, *, is_tidy: bool = False) -> None:
        """Make the folder hold `tree`. Ignored files, such as installed dependencies, stay.

        `is_tidy` vouches that nothing was added to the folder since the last reset.
        """
        if not self._is_folder():
            remove(self.path)
            remove(self._index)
            self.path.mkdir(parents=True)
        self._record_tree(tree)
        content = with_submodules(self.store, tree)
        if not self._was_reset:
            # The user may have set up a filter since the last process, so git is made to write these files again.
            self._update_index(self._filtered(tree), "--force-remove")
            self._was_reset = True
        # Cleaning can uncover more: what a stray .gitignore hid, or a folder that a link stood in for.
        for _ in range(_MOST_CLEANINGS):
            self._git("read-tree", "--reset", "-u", content)
            if is_tidy or not self._git("clean", "-ffd", *self._exclude_flags()):
                break
        for path in missing_submodules(self.store, tree):
            with suppress(OSError):
                (self.path / path).mkdir(parents=True)

    def snapshot(self) -> str:
        """Store the folder's content as a tree, without ignored files, edits to submodules or the handoff folder."""
        recorded, self.refused = self._recorded_tree(), {}
        if not self._is_folder():
            return recorded  # With the folder gone, the work in it is lost. That does not mean deleting every file.
        if not self._index.exists():
            self._git("read-tree", with_submodules(self.store, recorded))
        remove(self.path / HANDOFF)
        content = self._write_tree()
        pins = self.store.listing(recorded).pins
        tree = self.store.edit(content, {path: (GITLINK, commit) for path, commit in pins.items()})
        self.submodule_edits = []
        if tree != content:
            self.submodule_edits = [
                change.path for change in self.store.changes(with_submodules(self.store, tree), content)
            ]
        self._record_tree(tree)
        self._last_snapshot = tree
        return tree

    def restore_if_deleted(self, tree: str) -> bool:
        """Put back the files of `tree` if an agent deleted the whole folder, and return whether it did.

        An agent may have made the folder anew and written to it. That stays, and nothing else counts as deleted.
        """
        if self.exists() and self._was_kept(tree):
            return False
        if not self._is_folder():
            remove(self.path)
            self.path.mkdir(parents=True)
        remove(self._index)
        self._record_tree(tree)
        self._git("read-tree", with_submodules(self.store, tree))
        # For the ignore rules. Git gives up at a folder whose place a file has taken, so the rest is put back below.
        self._git("checkout-index", "--all", "--quiet", ok=(0, 1, 128))
        written = {path: entry for path, entry in self.store.differences(tree, self.snapshot()).items() if entry}
        self.reset(self.store.edit(tree, written))
        return True

    def _was_kept(self, tree: str) -> bool:
        """Tell whether anything that nextleg put into the folder is still there: its folders, or an untouched file."""
        if any(os.path.lexists(self.path / name) for name in (".git", HANDOFF)):
            return True
        handed_over = self._index.stat().st_mtime_ns
        for name in self.store.entries(tree):
            with suppress(OSError):
                if (self.path / name).lstat().st_ctime_ns <= handed_over:
                    return True
        return False

    def _write_tree(self) -> str:
        """Bring the index up to date with the folder, and give its tree.

        `git add` would refuse a pipe, make a nested repository a submodule, and let a .gitignore overrule `ignored`.
        """
        changed, gone = self._changed_files()
        self._update_index(gone, "--force-remove")
        self._add(sorted(self._storable(changed | self._new_files())))
        return self._git("write-tree")

    def _storable(self, names: set[str]) -> set[str]:
        """Refuse and undo each change that no filter can store. Left here, it would pass for real content later."""
        for name, filter_name in self.store.filters.of(names).items():
            grant(path := self.path / name, stat.S_IRUSR)
            if not path.is_symlink() and (refusal := self.store.filters.refusal(filter_name, path)):
                self.refused[name] = refusal
                remove(path)
                self._git("checkout-index", "--quiet", "--", name, ok=(0, 1))
        return names - self.refused.keys()

    def _add(self, names: list[str]) -> None:
        """Add files to the index. If a filter or an encoding rejects one, halving finds it and the rest are added."""
        try:
            self._update_index(names, "--add", "--remove", "--replace")
        except (GitError, FilterError) as error:
            if is_full_disk(error) or not self.store.filters.convert_any:
                raise
            if len(names) == 1:
                self.refused[names[0]] = error.cause if isinstance(error, FilterError) else str(error)
            else:
                self._add(names[: len(names) // 2])
                self._add(names[len(names) // 2 :])

    def _changed_files(self) -> tuple[set[str], set[str]]:
        """Return the files of the index that may have changed, and those that are no longer files."""
        changed, gone = set(), set()
        fields = self._git("diff-files", "-z").split("\0")
        filtered = self.store.filters.of(fields[1::2])
        for info, name in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, blob, _, status = info.removeprefix(":").split()
            path = self.path / name
            if status == "D" or not (path.is_symlink() or path.is_file()):
                gone.add(name)
            elif status != "M" or old_mode != new_mode or not self._is_unchanged(name, blob, name in filtered):
                changed.add(name)
        return changed, gone

    def _is_unchanged(self, name: str, blob: str, is_filtered: bool) -> bool:
        """Compare a file with its blob. Git calls it changed if its line ends are unusual or its filter uses salt."""
        file = self.path / name
        if file.is_symlink() or not os.access(file, os.R_OK):
            return False
        return _holds_blob(file, blob) or (is_filtered and _holds_blob(file, self.store.filters.smudge(name, blob)))

    def leave_out_new_files(self) -> list[str]:
        """Keep the files that are new now out of snapshots, each until it is written again. Returns their names."""
        remove(self._left_out_file)
        times = {name: (self.path / name).lstat().st_ctime_ns for name in self._new_files()}
        self._left_out_file.write_text(json.dumps(times))
        return sorted(times)

    def _still_left_out(self) -> Iterator[str]:
        with suppress(FileNotFoundError, ValueError):  # A kill may have cut the file short.
            for name, changed in json.loads(self._left_out_file.read_text()).items():
                if os.path.lexists(self.path / name) and (self.path / name).lstat().st_ctime_ns == changed:
                    yield name

    def _new_files(self) -> set[str]:
        names = set(self._git("ls-files", "-oz", "--exclude-standard", *self._exclude_flags()).split("\0")[:-1])
        # Git lists a repository that an agent made as one folder. Without its `.git`, its files count like any others.
        repositories = [self.path / name / ".git" for name in names if name.endswith("/")]
        for dot_git in repositories:
            remove(dot_git)
        return self._new_files() if repositories else names

    def _exclude_flags(self) -> list[str]:
        """Return the flags for what git must not touch. `setup` may have fetched a submodule that the clone lacks."""
        unfilled = [f"/{path}/" for path in missing_submodules(self.store, self._recorded_tree())]
        left_out = map(exact_pattern, self._still_left_out())
        return [f"--exclude={pattern}" for pattern in (*self.store.ignored, *unfilled, *left_out)]

    def _filtered(self, tree: str) -> Collection[str]:
        return self.store.filters.of(self.store.listing(tree).paths) if self.store.filters.are_used else ()

    def _update_index(self, names: Collection[str], *flags: str, env: Mapping[str, str] | None = None) -> None:
        if names:
            listing = os.fsencode("".join(f"{name}\0" for name in sorted(names)))
            self._git("update-index", *flags, "-z", "--stdin", stdin=listing, env=env)

    def show_history(self, head: str) -> None:
        """Give the folder a new `.git` of its own, at the commit `head`, for someone who is about to work there."""
        self._last_snapshot = None
        dot_git, store = self.path / ".git", self.store.path
        config = (store / "config").read_bytes().replace(b"bare = true", b"bare = false")
        files = {
            "HEAD": b"ref: refs/heads/work\n",
            "refs/heads/work": f"{head}\n".encode(),
            "packed-refs": (store / "info/tags").read_bytes(),
            "objects/info/alternates": os.fsencode(f"{store / 'objects'}\n"),
            "config": config + b"[user]\n\tname = nextleg\n\temail = nextleg@localhost\n",
            "info/exclude": (store / "info/exclude").read_bytes() + os.fsencode("\n".join([*self.store.ignored, ""])),
        }
        fill(dot_git, files | ({"shallow": (store / "shallow").read_bytes()} if (store / "shallow").exists() else {}))
        shutil.copy2(self._index, dot_git / "index")
        own_index = {"GIT_INDEX_FILE": str(dot_git / "index")}
        if self.store.listing(recorded := self._recorded_tree()).pins:
            self._git("read-tree", "--reset", recorded, env=own_index)
        # This git has no filters. It would call their files changed, and `git stash` would write the stored form.
        self._update_index(self._filtered(recorded), "--skip-worktree", env=own_index)

    def write_handoff(self, files: Mapping[str, str]) -> None:
        fill(self.path / HANDOFF, {name: text.encode(errors="replace") for name, text in files.items()})

    def merge(self, ancestor: str, accepted: str, work: str) -> tuple[str, list[str]]:
        """Merge two trees. Returns the result, with conflict marks in it, and the paths that conflict."""
        self.reset(accepted)
        ancestor, accepted, work = (with_submodules(self.store, tree) for tree in (ancestor, accepted, work))
        labels = {f"GITHEAD_{accepted}": _ACCEPTED, f"GITHEAD_{work}": _THIS}
        # Unlike `merge-tree --write-tree`, this takes plain trees and works with any git in use.
        self._git("merge-recursive", ancestor, "--", accepted, work, env=labels, ok=(0, 1))
        unmerged = {row.split("\t", 1)[1] for row in self._git("ls-files", "-uz").split("\0") if row}
        merged = {name for name in self.store.filters.of(unmerged) if self._merge_file(name, ancestor, work)}
        return self.snapshot(), sorted(unmerged - merged | self.refused.keys())

    def _merge_file(self, name: str, ancestor: str, work: str) -> bool:
        """Merge the real content of a filtered file, which git has left as accepted. Returns whether all went in."""
        versions = {"ancestor": self.store.read(ancestor, name), "work": self.store.read(work, name)}
        if None in versions.values() or (self.path / name).is_symlink():
            return False
        with TemporaryDirectory(dir=self.store.path) as drafts:
            fill(Path(drafts), {side: content or b"" for side, content in versions.items()})
            labels = ("-L", _ACCEPTED, "-L", "", "-L", _THIS)
            merge = ("merge-file", *labels, str(self.path / name), *versions)
            return not try_git(Path(drafts), *merge, env=self.store.environment).returncode

    def delete(self) -> None:
        for path in (self.path, self._index, self._tree_file, self._left_out_file):
            remove(path)

    def _is_folder(self) -> bool:
        # Through a link, `reset` would clean out whatever folder it leads to.
        return self.path.is_dir() and not self.path.is_symlink()

    def _record_tree(self, tree: str) -> None:
        self._last_snapshot = None
        # In place, as every id has one length. Replacing a file makes ext4 write it out, which is slow.
        with os.fdopen(os.open(self._tree_file, os.O_WRONLY | os.O_CREAT, 0o666), "wb", buffering=0) as note:
            note.write(tree.encode())

    def _recorded_tree(self) -> str:
        """Return the tree of the last reset or snapshot."""
        return (self._tree_file.exists() and self._tree_file.read_text()) or self.store.work_of(None)

    def _git(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, ok: tuple[int, ...] = (0,)
    ) -> str:
        """Where git trips over what a crash or an agent left behind, clear that up and try once more."""
        private = {"GIT_WORK_TREE": str(self.path), "GIT_INDEX_FILE": str(self._index)}
        env = {**self.store.environment, **private, **(env or {})}
        grant(self.path, stat.S_IRWXU)
        message = b""
        with suppress(TimeoutExpired):
            first = try_git(self.path, *args, stdin=stdin, env=env, timeout=STUCK_SECONDS)
            # Of a folder that it may not enter or change, git only warns.
            if first.returncode in ok and b"Permission denied" not in first.stderr:
                return os.fsdecode(first.stdout).removesuffix("\n")
            message = first.stderr
        unlock(self.path)
        remove(self._index.with_name(f"{self._index.name}.lock"))
        if _BROKEN_INDEX.search(message):
            remove(self._index)
            git(self.path, "read-tree", with_submodules(self.store, self._recorded_tree()), env=env)
        with self.store.filters.explained():
            return git(self.path, *args, stdin=stdin, env=env, ok=ok)


def _holds_blob(path: Path, blob: str) -> bool:
    start = hashlib.new("sha1" if len(blob) == 40 else "sha256", b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: start).hexdigest() == blob
