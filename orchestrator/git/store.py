"""A run's private git objects: every attempt lives here, and only accepted commits travel back.

Work is a tree without the handoff folder. The folder is added when work is committed to the run's branch.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from .commands import NO_USER_CONFIG, git, git_bytes, pipe, resolve
from .folders import fill
from .trees import FOLDER, GITLINK, Entry, Trees, parse_ls_tree

HANDOFF = ".nextleg"
IGNORED_BY_DEFAULT = [f"/{HANDOFF}/", "__pycache__/", ".pytest_cache/", "node_modules/", ".venv/"]
# Git streams a file above the threshold, and leaves its lines out of a diff.
_CONFIG = f"""[core]
\texcludesFile = {os.devnull}
\tattributesFile = {os.devnull}
\tsafecrlf = false
\tbigFileThreshold = 50m
"""
_DEFAULT_IDENTITY = {"NAME": "nextleg", "EMAIL": "nextleg@localhost"}
_CONVERSIONS = ("filter", "ident", "working-tree-encoding")
# The work may not choose a program to run, hide a file's lines from the diff, or make git give up.
_NONE = "!filter !ident !working-tree-encoding !diff !merge"
_RULE = re.compile(r'\s*("(?:\\.|[^"\\])*"|[^\s#]\S*)\s+(.*)')
_MACRO = "[attr]"


class Store(Trees):
    def __init__(self, path: Path, repository: Path, ignored: Iterable[str] = (), base: str | None = None) -> None:
        """Open the store at `path`, making it if need be. It borrows the objects of `repository`.

        The `.gitattributes` of `base`, by default of HEAD, decide for good which files are filtered.
        """
        super().__init__(path, repository)
        if not (path / "ready").exists():
            self._create()
        if not (path / "info/base").exists():
            self._fix_attributes(resolve(repository, base or "HEAD"))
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
        if (self.source / "shallow").exists():
            shutil.copy(self.source / "shallow", self.path)
        # Builds take their version from `git describe`.
        tags = git_bytes(self.repository, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (self.path / "info/tags").write_bytes(tags)
        rules = self._users_rules("core.excludesFile", "ignore", "exclude")
        (self.path / "info/exclude").write_bytes(b"\n".join([*rules, *map(str.encode, IGNORED_BY_DEFAULT), b""]))
        (self.path / "ready").touch()

    def _users_rules(self, setting: str, usual_name: str, name_in_clone: str) -> list[bytes]:
        """Read the user's own ignore rules or attributes: those for all their repositories, and those of this clone."""
        usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / usual_name
        personal = git(self.repository, "config", "--path", setting, ok=(0, 1)) or usual
        files = (self.repository / personal, self.source / "info" / name_in_clone)
        return [file.read_bytes() if os.access(file, os.R_OK) and file.is_file() else b"" for file in files]

    def _fix_attributes(self, base: str | None) -> None:
        personal, of_clone = self._users_rules("core.attributesFile", "attributes", "attributes")
        files, submodules = [("", personal)], []
        # In the user's clone, since git on the store needs the attributes.
        entries = parse_ls_tree(git(self.repository, "ls-tree", "-rz", base)) if base else {}
        for path, (mode, blob) in sorted(entries.items(), key=lambda entry: entry[0].count("/")):
            folder, _, name = path.rpartition("/")
            if mode == GITLINK:
                submodules.append(path)
            elif name == ".gitattributes" and mode.startswith("100"):
                files.append((folder, git_bytes(self.repository, "cat-file", "blob", blob)))
        texts = [(folder, os.fsdecode(content)) for folder, content in [*files, ("", of_clone)]]
        (self.path / "info/attributes").write_bytes(os.fsencode(fixed_attributes(texts, submodules)))
        if base:
            (self.path / "info/base").write_text(base)

    @cached_property
    def base_tree(self) -> str:
        """The work of the commit that the store was made for: the user's own code."""
        return self.work_of((self.path / "info/base").read_text() if (self.path / "info/base").exists() else None)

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
        return [self.source / "config", self.source / "modules"]

    def borrow(self, objects: Path) -> None:
        """Let the store read the objects of another repository."""
        _add_lines(self.path / "objects/info/alternates", [str(objects)])

    def ignore(self, patterns: Iterable[str]) -> None:
        """Keep new files that match out of every snapshot from now on, whatever a `.gitignore` says."""
        _add_lines(self.path / "info/never", patterns)

    @property
    def ignored(self) -> list[str]:
        return _lines(self.path / "info/never")

    def work_of(self, commit: str | None) -> str:
        """Return a commit's tree without the handoff folder. No commit gives the empty tree."""
        return self.save_tree(self.listing(commit).top if commit else {}, without=HANDOFF)

    def with_handoff(self, tree: str, files: Mapping[str, str]) -> str:
        """Return `tree` with a handoff folder that holds these files."""
        with TemporaryDirectory(dir=self.path) as drafts:
            fill(Path(drafts), {name: text.encode() for name, text in files.items()})
            blobs = self.git("hash-object", "-w", "--no-filters", *(f"{drafts}/{name}" for name in files)).split()
        folder = self.save_tree({name: ("100644", blob) for name, blob in zip(files, blobs, strict=True)})
        return self.save_tree({**self.listing(tree).top, HANDOFF: (FOLDER, folder)})

    def save_tree(self, entries: Mapping[str, Entry], without: str = "") -> str:
        kinds = {FOLDER: "tree", GITLINK: "commit"}
        rows = (
            f"{mode} {kinds.get(mode, 'blob')} {target}\t{name}\0"
            for name, (mode, target) in entries.items()
            if name != without
        )
        # A partial clone need not have every object.
        return self.git("mktree", "-z", "--missing", stdin=os.fsencode("".join(rows)))

    def commit(self, tree: str, parents: Iterable[str | None], message: str) -> str:
        text = message.replace("\0", "").rstrip("\n") + "\n"
        flags = [flag for parent in parents if parent for flag in ("-p", parent)]
        return self.git("commit-tree", tree, *flags, stdin=text.encode(errors="replace"), env=self.identity)

    @cached_property
    def identity(self) -> dict[str, str]:
        """The user's name and address where git knows them."""
        identity = {}
        for key, fallback in _DEFAULT_IDENTITY.items():
            configured = git(self.repository, "config", f"user.{key.lower()}", ok=(0, 1))
            for variable in (f"GIT_AUTHOR_{key}", f"GIT_COMMITTER_{key}"):
                identity[variable] = os.environ.get(variable) or configured or fallback
        return identity

    def send(self, commit: str, known: str | None) -> None:
        """Copy `commit` to the user's repository, which already has `known`."""
        revisions = f"{commit}\n^{known}\n" if known else f"{commit}\n"
        # The pack is taken apart at once, so deltas and compression would be wasted.
        pack = ["pack-objects", "-q", "--revs", "--stdout", "--window=0", "--compression=0"]
        pipe((self.path, pack, self.environment), (self.repository, ["unpack-objects", "-q"], {}), revisions.encode())


def exact_pattern(path: str) -> str:
    """Return the ignore rule that matches this path and no other."""
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path)


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).split("\n")[:-1] if path.exists() else []


def _add_lines(path: Path, lines: Iterable[str]) -> None:
    known = _lines(path)
    if new := [line for line in lines if line not in known]:
        with path.open("ab") as file:
            file.write(os.fsencode("".join(f"{line}\n" for line in new)))


def fixed_attributes(files: Iterable[tuple[str, str]], submodules: Iterable[str]) -> str:
    """Merge the conversions of the base's attributes files. Each is a folder and its text, the weakest first.

    The result is for the store's `info/attributes`, so that no edit to a `.gitattributes` moves how a file is stored.
    """
    rules = [(folder, *rule) for folder, text in files for rule in _rules(text)]
    # Git takes no macro from a subfolder.
    rules = [rule for rule in rules if not (rule[0] and rule[1].startswith(_MACRO))]
    wanted = {*_CONVERSIONS, *(pattern.removeprefix(_MACRO) for _, pattern, _ in rules if pattern.startswith(_MACRO))}
    lines = [f"* {_NONE}"]
    for folder, pattern, attributes in rules:
        kept = [word for word in attributes if word.lstrip("-!").partition("=")[0] in wanted]
        if any(word.startswith("filter=") for word in kept):
            kept += ["-text", "-merge"]  # Either would garble what the filter has stored.
        if kept or pattern.startswith(_MACRO):
            lines.append(" ".join([_from_the_top(folder, pattern), *kept]))
    lines += [f"{_from_the_top(path, '**')} {_NONE}" for path in submodules]
    return "".join(f"{line}\n" for line in lines)


def _rules(text: str) -> Iterator[tuple[str, list[str]]]:
    for line in text.removeprefix("\ufeff").split("\n"):
        if (rule := _RULE.match(line)) and not rule[1].startswith(("!", '"!')):  # Git ignores a negative pattern.
            yield rule[1], rule[2].split()


def _from_the_top(folder: str, pattern: str) -> str:
    """Rewrite a pattern of the `.gitattributes` in `folder`, so that it means the same in the top folder."""
    if not folder:
        return pattern
    inner = pattern[1:-1] if pattern.startswith('"') else _quoted(pattern)
    anywhere = "" if "/" in inner.removesuffix("/") else "**/"
    literal = re.sub(r"[][*?\\]", r"\\\g<0>", folder)
    return f'"/{_quoted(literal)}/{anywhere}{inner.removeprefix("/")}"'


def _quoted(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
