"""Reading and comparing the trees of a bare repository. A round asks a dozen such questions."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..contract.evidence import Change
from .batch import Batch
from .git import git, git_bytes, try_git
from .objects import Entry

GITLINK = "160000"
NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
_ENTRIES: tuple[str, ...] = ("diff-tree", "-r", "-z", "--no-renames")
_WITH_FOLDERS = (*_ENTRIES, "-t")
_LINES = (*_ENTRIES, "--raw", "--numstat")
_PATCH = ("-c", "core.quotePath=false", "diff-tree", "-p", "-M")
_MOST_CHANGES, _MOST_LISTINGS = 16, 4


class Listing(NamedTuple):
    paths: frozenset[str]
    pins: dict[str, str]
    """The commit of each submodule, by path."""


class Trees:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.environment = {"GIT_DIR": str(path), **NO_USER_CONFIG}
        self._objects = Batch(path, ("cat-file", "--batch"), self.environment)
        ways = (_ENTRIES, _WITH_FOLDERS, _LINES, _PATCH)
        self._diffs = {how: Batch(path, (*how, "--stdin"), self.environment) for how in ways}
        self._changes: dict[tuple[str, str], list[Change]] = {}
        self._listings: dict[str, Listing] = {}

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Within the block, a few git processes stay and answer every question."""
        try:
            self._restart(stay=True)
            yield
        finally:
            self._restart(stay=False)

    def _restart(self, stay: bool | None = None) -> None:
        for batch in (self._objects, *self._diffs.values()):
            batch.stays = batch.stays if stay is None else stay
            batch.end()

    def git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return git(self.path, *args, stdin=stdin, env={**self.environment, **(env or {})})

    def git_bytes(self, *args: str, stdin: bytes = b"") -> bytes:
        return git_bytes(self.path, *args, stdin=stdin, env=self.environment)

    def has(self, tree: str) -> bool:
        return not self.git("cat-file", "--batch-check", stdin=f"{tree}\n".encode()).endswith("missing")

    def read(self, tree: str, path: str) -> bytes | None:
        found = try_git(self.path, "cat-file", "blob", f"{tree}:{path}", env=self.environment)
        return None if found.returncode else found.stdout

    def read_all(self, tree: str, paths: Iterable[str], kind: str = "blob") -> dict[str, bytes]:
        """The content of those paths that are of this kind in `tree`."""
        wanted = [path for path in paths if "\n" not in path]
        answer = self._objects.ask(os.fsencode("".join(f"{tree}:{path}\n" for path in wanted))) if wanted else b""
        contents, at = {}, 0
        for path in wanted:
            end = answer.index(b"\n", at)
            *_, found, size = answer[at:end].split()
            at = end + 1
            if size.isdigit():
                if found == kind.encode():
                    contents[path] = answer[at : at + int(size)]
                at += int(size) + 1
        return contents

    def entries(self, tree: str) -> dict[str, Entry]:
        """Every file, by path."""
        rows = (row.split("\t", 1) for row in self.git("ls-tree", "-rz", tree).split("\0") if row)
        return {path: (facts.split()[0], facts.split()[2]) for facts, path in rows}

    def listing(self, tree: str) -> Listing:
        """Worked out from the tree that was listed last, so that its cost follows the change and not the repository."""
        known = self._listings
        if tree not in known:
            like, listing = next(reversed(known.items()), ("", Listing(frozenset(), {})))
            listing = _with(listing, self.differences(like, tree) if like else self.entries(tree))
            # Replaced and not changed, since other threads read it.
            known = self._listings = dict([*known.items(), (tree, listing)][-_MOST_LISTINGS:])
        return known[tree]

    def differences(self, before: str, after: str) -> dict[str, Entry | None]:
        """What each path that differs is in `after`."""
        return dict(_parse_entries(self._compare(_ENTRIES, before, after)))

    def new_objects(self, before: str, after: str) -> list[str]:
        """The files and folders in `after` that `before` does not have at the same path."""
        entries = _parse_entries(self._compare(_WITH_FOLDERS, before, after))
        return [entry[1] for _, entry in entries if entry and entry[0] != GITLINK]

    def changes(self, before: str, after: str) -> list[Change]:
        # Several gates ask about the same pair in one round.
        if (known := self._changes.get((before, after))) is None:
            if len(self._changes) > _MOST_CHANGES:
                self._changes.clear()
            known = self._changes[before, after] = _parse_changes(os.fsdecode(self._compare(_LINES, before, after)))
        return known

    def diff(self, before: str, after: str) -> str:
        return self._compare(_PATCH, before, after).decode(errors="replace")

    def _compare(self, how: tuple[str, ...], before: str, after: str) -> bytes:
        batch, pair = self._diffs[how], f"{before} {after}\n".encode()
        # Git repeats the pair only if it found two trees. Of a missing one it says nothing, as if nothing had changed.
        if batch.stays and len(before) == len(after) >= 40 and (answer := batch.ask(pair)).startswith(pair):
            return answer[len(pair) :]
        return self.git_bytes(*how, before, after)


def _with(listing: Listing, differences: Mapping[str, Entry | None]) -> Listing:
    added_or_removed = {path for path, entry in differences.items() if bool(entry) != (path in listing.paths)}
    pins = {path: commit for path, commit in listing.pins.items() if path not in differences}
    pins |= {path: entry[1] for path, entry in differences.items() if entry and entry[0] == GITLINK}
    return Listing(listing.paths ^ added_or_removed if added_or_removed else listing.paths, pins)


def _parse_entries(listing: bytes) -> Iterator[tuple[str, Entry | None]]:
    fields = os.fsdecode(listing).split("\0")
    for facts, path in zip(fields[::2], fields[1::2], strict=False):
        _, mode, _, target, status = facts.split()
        yield path, None if status == "D" else (mode, target)


def _parse_changes(listing: str) -> list[Change]:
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
