"""A run's private git objects: every attempt lives here, and only accepted commits travel back.

Work is a tree without the handoff folder. The folder is added when work is committed to the run's branch.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from .credentials import dotenv_files
from .folders import fill
from .git import copy_objects, git, git_bytes
from .trees import FOLDER, GITLINK, NO_USER_CONFIG, Entry, Trees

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
        # Checkouts copy these settings and write their refs as files. An older git has no `--ref-format`.
        settings = {**NO_USER_CONFIG, "GIT_DEFAULT_REF_FORMAT": "files"}
        git(self.path, "init", "-q", "--bare", "--template=", f"--object-format={object_format}", env=settings)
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
        """`tree` with a handoff folder that holds these files."""
        with TemporaryDirectory(dir=self.path) as drafts:
            fill(Path(drafts), {name: text.encode() for name, text in files.items()})
            blobs = self.git("hash-object", "-w", "--no-filters", *(f"{drafts}/{name}" for name in files)).split()
        folder = self.save_tree({name: ("100644", blob) for name, blob in zip(files, blobs, strict=True)})
        return self.save_tree({**self.top_level(tree), HANDOFF: (FOLDER, folder)})

    def save_tree(self, entries: Mapping[str, Entry], without: str = "") -> str:
        kinds = {FOLDER: "tree", GITLINK: "commit"}
        rows = (
            f"{mode} {kinds.get(mode, 'blob')} {target}\t{name}\0"
            for name, (mode, target) in entries.items()
            if name != without
        )
        # A partial clone need not have every object.
        return self.git("mktree", "-z", "--missing", stdin=os.fsencode("".join(rows)))

    def save(self, content: bytes, kind: str = "blob") -> str:
        return self.git("hash-object", "-w", "-t", kind, "--stdin", stdin=content)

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
        text = message.replace("\0", "").rstrip("\n") + "\n"
        flags = [flag for parent in parents if parent for flag in ("-p", parent)]
        return self.git("commit-tree", tree, *flags, stdin=text.encode(errors="replace"), env=self.identity)

    @cached_property
    def identity(self) -> dict[str, str]:
        """The user's name and address where git knows them."""
        identity = {}
        for key, fallback in _NOBODY.items():
            configured = git(self.repository, "config", f"user.{key.lower()}", ok=(0, 1))
            for variable in (f"GIT_AUTHOR_{key}", f"GIT_COMMITTER_{key}"):
                identity[variable] = os.environ.get(variable) or configured or fallback
        return identity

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
