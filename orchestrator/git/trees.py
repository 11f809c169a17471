"""Read, compare and edit the trees of a bare repository.

A tree holds a filtered file in its stored form. Whatever is read or compared here is the real content.
"""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from nextleg.orchestrator.contract.evidence import Change

from .commands import git, git_bytes
from .filters import Filters

FOLDER, GITLINK = "040000", "160000"

Entry = tuple[str, str]
"""A mode and an object id."""


class Listing(NamedTuple):
    paths: frozenset[str]
    """Every file and submodule."""
    folders: frozenset[str]
    pins: dict[str, str]
    """The commit of each submodule, by path."""
    top: dict[str, Entry]
    """The files and folders at the top, by name."""


def parse_ls_tree(output: str) -> dict[str, Entry]:
    """Return what `git ls-tree -z` listed, by path."""
    rows = (row.split("\t", 1) for row in output.split("\0") if row)
    return {path: (info[:6], info.rpartition(" ")[2]) for info, path in rows}


class Trees:
    def __init__(self, path: Path, repository: Path) -> None:
        self.path = path
        self.repository = repository
        self.filters = Filters(path, repository)
        # A tree never changes, and several gates ask about the same few in one round.
        self.listing = lru_cache(maxsize=4)(self._listing)
        self.differences = lru_cache(maxsize=16)(self._differences)
        self.changes = lru_cache(maxsize=16)(self._changes)

    @property
    def environment(self) -> Mapping[str, str]:
        return self.filters.environment

    def git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return git(self.path, *args, stdin=stdin, env={**self.environment, **(env or {})})

    def git_bytes(self, *args: str, stdin: bytes = b"") -> bytes:
        return git_bytes(self.path, *args, stdin=stdin, env=self.environment)

    def has(self, tree: str) -> bool:
        return not self.git("cat-file", "--batch-check", stdin=f"{tree}\n".encode()).endswith("missing")

    def read(self, tree: str, path: str) -> bytes | None:
        """Return a file's content as a checkout would hold it, or None if `tree` has no such file."""
        listing = self.listing(tree)
        if path not in listing.paths or path in listing.pins:
            return None
        with self.filters.explained():
            return self.git_bytes("cat-file", "--filters", f"{tree}:{path}")

    def read_all(self, tree: str, paths: Iterable[str]) -> dict[str, bytes]:
        """Return the content of those paths that are files in `tree`."""
        wanted = [path for path in paths if "\n" not in path]
        tree = self.with_real_content(tree, wanted)
        query = os.fsencode("".join(f"{tree}:{path}\n" for path in wanted))
        answer = self.git_bytes("cat-file", "--batch", stdin=query) if wanted else b""
        contents, at = {}, 0
        for path in wanted:
            end = answer.index(b"\n", at)
            *_, kind, size = answer[at:end].split()
            at = end + 1
            if size.isdigit():
                if kind == b"blob":
                    contents[path] = answer[at : at + int(size)]
                at += int(size) + 1
        return contents

    def entries(self, tree: str) -> dict[str, Entry]:
        """Return every file and submodule, by path."""
        return parse_ls_tree(self.git("ls-tree", "-z", "-r", tree))

    def _listing(self, tree: str) -> Listing:
        entries = parse_ls_tree(self.git("ls-tree", "-z", "-r", "-t", tree))
        folders = frozenset(path for path, (mode, _) in entries.items() if mode == FOLDER)
        pins = {path: commit for path, (mode, commit) in entries.items() if mode == GITLINK}
        top = {path: entry for path, entry in entries.items() if "/" not in path}
        return Listing(frozenset(entries) - folders, folders, pins, top)

    def names_in(self, tree: str, folders: Iterable[str]) -> dict[str, set[str]]:
        """Return the names that `tree` has in each of these folders. The top folder is the empty path."""
        names: dict[str, set[str]] = {folder: set() for folder in folders}
        listing = self.listing(tree)
        for path in (*listing.paths, *listing.folders):
            folder, _, name = path.rpartition("/")
            if folder in names:
                names[folder].add(name)
        return names

    def _differences(self, before: str, after: str) -> dict[str, Entry | None]:
        """Return the entry in `after` of each path that differs, or None if it was deleted."""
        if before == after:
            return {}
        fields = self.git("diff-tree", "-r", "-z", "--no-renames", before, after).split("\0")
        rows = ((info.split(), path) for info, path in zip(fields[::2], fields[1::2], strict=False))
        return {path: None if status == "D" else (mode, target) for (_, mode, _, target, status), path in rows}

    def _changes(self, before: str, after: str) -> list[Change]:
        pair = self._real_pair(before, after)
        listing = self.git("diff-tree", "-r", "-z", "--no-renames", "--raw", "--numstat", *pair)
        fields = iter(listing.split("\0")[:-1])
        statuses, changes = {}, []
        for field in fields:
            if field.startswith(":"):
                statuses[next(fields)] = {"A": "added", "D": "deleted"}.get(field[-1], "changed")
            else:
                added, removed, path = field.split("\t", 2)
                lines = 0 if added == "-" else int(added) + int(removed)
                changes.append(Change(path=path, status=statuses[path], lines=lines))
        return changes

    def diff(self, before: str, after: str) -> str:
        patch = self.git_bytes("-c", "core.quotePath=false", "diff-tree", "-p", "-M", *self._real_pair(before, after))
        return patch.decode(errors="replace")

    def _real_pair(self, *trees: str) -> list[str]:
        paths = self.differences(*trees) if self.filters.are_used else ()
        return [self.with_real_content(tree, paths) for tree in trees]

    def with_real_content(self, tree: str, paths: Iterable[str]) -> str:
        """Return `tree` with the filtered files among `paths` in their real form. It must never be committed."""
        filtered = self.filters.of(paths)
        entries = self.entries(tree) if filtered else {}
        files = {path: entries[path] for path in filtered if path in entries and _is_file(entries[path])}
        return self.edit(tree, {path: (mode, self.filters.smudge(path, blob)) for path, (mode, blob) in files.items()})

    def save(self, content: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", stdin=content)

    def edit(self, tree: str, entries: Mapping[str, Entry | None]) -> str:
        """Return `tree` with these files set to a mode and object id, or removed. The ids are of the stored form."""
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

    def put(self, tree: str, entries: Mapping[str, Entry]) -> str:
        """Like `edit`, but take blobs of real content. The tree is only to be checked out."""
        # LFS hands on whatever is not a pointer.
        stored = {p: (entries[p][0], self.filters.clean(p, entries[p][1])) for p in self.filters.besides_lfs(entries)}
        return self.edit(tree, {**entries, **stored})

    def overlay(self, tree: str, source: str, paths: Iterable[str]) -> str:
        """Return `tree` with `paths` as they are in `source`. Those that `source` lacks are removed."""
        wanted = set(paths)
        differences = self.differences(tree, source) if wanted else {}
        return self.edit(tree, {path: entry for path, entry in differences.items() if path in wanted})


def _is_file(entry: Entry) -> bool:
    return entry[0].startswith("100")
