"""A run's private git objects: every attempt lives here, and only accepted commits travel back.

Work is a tree without the handoff folder. The folder is added when work is committed to the run's branch.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from .credentials import dotenv_files
from .git import copy_objects, git, git_bytes
from .objects import (
    FOLDER_MODE,
    Entries,
    Entry,
    format_commit,
    format_tree,
    link_objects,
    parse_index,
    parse_tree,
    read_object,
    write_object,
)
from .trees import NO_USER_CONFIG, Trees

HANDOFF = ".nextleg"
_IGNORED_BY_DEFAULT = [f"/{HANDOFF}/", "__pycache__/", ".pytest_cache/", "node_modules/", ".venv/"]
# An agent's .gitattributes may not choose a program to run, hide a file's lines from the diff, or make git give up.
_ATTRIBUTES = "* !filter !diff !merge !working-tree-encoding\n"
_CONFIG = f"[core]\n\texcludesFile = {os.devnull}\n\tattributesFile = {os.devnull}\n\tsafecrlf = false\n"
_NOBODY = {"NAME": "nextleg", "EMAIL": "nextleg@localhost"}


class Store(Trees):
    def __init__(self, path: Path, repository: Path, ignored: Iterable[str] = ()) -> None:
        """Open the store at `path`, making it if need be. It borrows the objects of `repository`."""
        super().__init__(path)
        self.repository = repository
        if not (path / "ready").exists():
            self._create()
        self.ignore(ignored)

    def _create(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        (self.path / "info").mkdir(parents=True)
        object_format = git(self.repository, "rev-parse", "--show-object-format")
        git(self.path, "init", "-q", "--bare", "--template=", f"--object-format={object_format}", env=NO_USER_CONFIG)
        with (self.path / "config").open("a") as config:
            config.write(_CONFIG)
        self.borrow(self.source / "objects")
        (self.path / "info/attributes").write_text(_ATTRIBUTES)
        if (self.source / "shallow").exists():
            shutil.copy(self.source / "shallow", self.path)
        # Builds take their version from `git describe`.
        tags = git_bytes(self.repository, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (self.path / "info/tags").write_bytes(tags)
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git/ignore"
        personal = git(self.repository, "config", "--path", "core.excludesFile", ok=(0, 1)) or usual
        lists = [
            path for path in (self.repository / personal, self.source / "info/exclude") if os.access(path, os.R_OK)
        ]
        rules = [path.read_bytes() for path in lists if path.is_file()]
        (self.path / "info/exclude").write_bytes(b"\n".join([*rules, *map(str.encode, _IGNORED_BY_DEFAULT), b""]))
        (self.path / "ready").touch()

    @cached_property
    def source(self) -> Path:
        """The user's `.git`, also from a linked worktree."""
        return (self.repository / git(self.repository, "rev-parse", "--git-common-dir")).resolve()

    @property
    def readable(self) -> list[Path]:
        """What a sandbox must show for git to work in a checkout."""
        return [self.path / "objects", self.source / "objects"]

    @property
    def private(self) -> list[Path]:
        """What a sandbox should hide of the user's clone: CI jobs and remote addresses put tokens into its settings."""
        return [self.source / "config", self.source / "modules", *dotenv_files(self.repository)]

    def borrow(self, objects: Path) -> None:
        _add_lines(self.path / "objects/info/alternates", [str(objects)])
        self._restart()  # Git reads that list only as it starts.

    def ignore(self, patterns: Iterable[str]) -> None:
        """Keep new files that match out of every snapshot from now on, whatever a `.gitignore` says."""
        _add_lines(self.path / "info/never", patterns)

    @property
    def ignored(self) -> list[str]:
        return _lines(self.path / "info/never")

    def work_of(self, commit: str | None) -> str:
        """A commit's tree without the handoff folder. No commit gives the empty tree."""
        return self.save_tree(self.top_level(commit) if commit else {}, without=HANDOFF)

    def with_handoff(self, tree: str, files: Mapping[str, str]) -> str:
        folder = self.save_tree({name: ("100644", self.save(text.encode())) for name, text in files.items()})
        return self.save_tree({**self.top_level(tree), HANDOFF: (FOLDER_MODE, folder)})

    def top_level(self, treeish: str) -> Entries:
        content = read_object(self.path / "objects", treeish, "tree") or self.git_bytes("cat-file", "tree", treeish)
        return parse_tree(content, self._algorithm)

    def names_in(self, tree: str, paths: Iterable[str]) -> dict[str, set[str]]:
        """The names in those paths that are folders in `tree`. The top folder is the empty path."""
        return {path: set(parse_tree(raw, self._algorithm)) for path, raw in self.read_all(tree, paths, "tree").items()}

    def save_tree(self, entries: Entries, without: str = "") -> str:
        return self.save(format_tree({name: entry for name, entry in entries.items() if name != without}), "tree")

    def save_index(self, index: Path) -> str | None:
        """As `write-tree`, with no process, for an index of few files. None if git has to do it."""
        files = parse_index(index.read_bytes(), self._algorithm)
        return None if files is None else self._save_files(files)

    def _save_files(self, files: Entries) -> str:
        entries: Entries = {}
        folders: dict[str, Entries] = {}
        for path, entry in files.items():
            name, _, rest = path.partition("/")
            (folders.setdefault(name, {}) if rest else entries)[rest or name] = entry
        return self.save_tree(entries | {name: (FOLDER_MODE, self._save_files(of)) for name, of in folders.items()})

    def save(self, content: bytes, kind: str = "blob") -> str:
        return write_object(self.path / "objects", self._algorithm, kind, content)

    @cached_property
    def _algorithm(self) -> str:
        return "sha256" if "objectformat = sha256" in (self.path / "config").read_text() else "sha1"

    def edit(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        """`tree` with these files set to a mode and object id, or removed."""
        if not entries:
            return tree
        index = self.path / f"index-{os.urandom(8).hex()}"
        env = {"GIT_INDEX_FILE": str(index)}
        removals_first = sorted(entries.items(), key=lambda item: item[1] is not None)
        rows = "".join(f"{' '.join(entry or ('0', '0' * len(tree)))}\t{path}\0" for path, entry in removals_first)
        try:
            self.git("read-tree", tree, env=env)
            self.git("update-index", "-z", "--index-info", stdin=os.fsencode(rows), env=env)
            return self.git("write-tree", env=env)
        finally:
            index.unlink(missing_ok=True)

    def overlay(self, tree: str, source: str, paths: Iterable[str]) -> str:
        """`tree` with `paths` as they are in `source`. Those that `source` lacks are removed."""
        wanted = set(paths)
        differences = self.differences(tree, source) if wanted else {}
        return self.edit(tree, {path: entry for path, entry in differences.items() if path in wanted})

    def commit(self, tree: str, parents: Iterable[str | None], message: str) -> str:
        return self.save(format_commit(tree, filter(None, parents), self.identity, message), "commit")

    @cached_property
    def identity(self) -> dict[str, str]:
        """The user's name and address where git knows them."""
        identity = {}
        for key, fallback in _NOBODY.items():
            configured = git(self.repository, "config", f"user.{key.lower()}", ok=(0, 1))
            for variable in (f"GIT_AUTHOR_{key}", f"GIT_COMMITTER_{key}"):
                identity[variable] = os.environ.get(variable) or configured or fallback
        return identity

    def link(self, commit: str, tree: str, known_tree: str) -> bool:
        """As `send`, with no process, for a commit of `tree` on one of `known_tree`. False if git has to do it."""
        names = [*self.new_objects(known_tree, tree), tree, commit]
        return not self._is_shared and link_objects(self.path / "objects", self.source / "objects", names)

    @cached_property
    def _is_shared(self) -> bool:
        """Then git gives each file and folder rights of its own choosing."""
        return bool(git(self.repository, "config", "core.sharedRepository", ok=(0, 1)))

    def send(self, commit: str, known: str | None) -> None:
        """Copy `commit` to the user's repository, which already has `known`."""
        copy_objects(self.path, self.environment, [commit, f"^{known}"] if known else [commit], self.repository)


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).split("\n")[:-1] if path.exists() else []


def _add_lines(path: Path, lines: Iterable[str]) -> None:
    known = _lines(path)
    if new := [line for line in lines if line not in known]:
        with path.open("ab") as file:
            file.write(os.fsencode("".join(f"{line}\n" for line in new)))
