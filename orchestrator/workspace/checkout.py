"""A folder that holds one tree of the store at a time.

Its content is tracked with a private index outside the folder, so nothing that an agent does to git matters.
The `.git` inside is only a convenience for whoever works there, and nextleg never runs git on it.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

from .git import git
from .store import HANDOFF, Store

CONFLICT_MARK = "<<<<<<< accepted work"


class Checkout:
    def __init__(self, store: Store, path: Path) -> None:
        self.store = store
        self.path = path
        self._index = path.with_name(f"{path.name}.index")

    def _git(self, *args: str, env: Mapping[str, str] | None = None, ok: tuple[int, ...] = (0,)) -> str:
        private = {"GIT_WORK_TREE": str(self.path), "GIT_INDEX_FILE": str(self._index)}
        return git(self.path, *args, env={**self.store.environment, **private, **(env or {})}, ok=ok)

    def exists(self) -> bool:
        return self.path.is_dir() and self._index.exists()

    def reset(self, tree: str) -> None:
        """Make the folder hold `tree`. Ignored files, such as installed dependencies, stay."""
        if not self.exists():
            self._index.unlink(missing_ok=True)
            self.path.mkdir(parents=True, exist_ok=True)
        self._git("read-tree", "--reset", "-u", tree)
        self._git("clean", "-ffdq")

    def snapshot(self) -> str:
        """The folder's real content as a tree, without ignored files or the handoff folder."""
        remove(self.path / HANDOFF)
        self._git("add", "-A")
        return self._git("write-tree")

    def show_history(self, head: str) -> None:
        """Give the folder a new `.git` of its own, at the commit `head`."""
        dot_git = self.path / ".git"
        remove(dot_git)
        for folder in ("objects/info", "refs/heads", "info"):
            (dot_git / folder).mkdir(parents=True)
        (dot_git / "HEAD").write_text("ref: refs/heads/work\n")
        (dot_git / "refs/heads/work").write_text(f"{head}\n")
        (dot_git / "objects/info/alternates").write_text(f"{self.store.path / 'objects'}\n")
        config = (self.store.path / "config").read_text().replace("bare = true", "bare = false")
        (dot_git / "config").write_text(config + "[user]\n\tname = nextleg\n\temail = nextleg@localhost\n")
        shutil.copy2(self._index, dot_git / "index")
        for name in ("info/exclude", "shallow"):
            if (self.store.path / name).exists():
                shutil.copy(self.store.path / name, dot_git / name)

    def write_handoff(self, files: Mapping[str, str]) -> None:
        remove(self.path / HANDOFF)
        (self.path / HANDOFF).mkdir()
        for name, text in files.items():
            (self.path / HANDOFF / name).write_text(text, encoding="utf-8")

    def merge(self, ancestor: str, accepted: str, work: str) -> tuple[str, list[str]]:
        """Merge two trees. Returns the result, with conflict marks in it, and the paths that conflict."""
        self.reset(accepted)
        labels = {f"GITHEAD_{accepted}": CONFLICT_MARK.lstrip("< "), f"GITHEAD_{work}": "this checkpoint"}
        # Unlike `merge-tree --write-tree`, this takes plain trees and works with any git in use.
        self._git("merge-recursive", ancestor, "--", accepted, work, env=labels, ok=(0, 1))
        unmerged = {row.split("\t", 1)[1] for row in self._git("ls-files", "-uz").split("\0") if row}
        return self.snapshot(), sorted(unmerged)


def remove(path: Path) -> None:
    """Remove whatever is at `path`, without following a link that an agent left there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
