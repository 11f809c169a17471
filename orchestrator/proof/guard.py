"""Check a diff against the goal's constraints, without running anything."""

import os
import posixpath
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from nextleg.orchestrator.contract.evidence import Change, Problem
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.paths import matching, outside
from nextleg.orchestrator.contract.secrets import Secrets, mark
from nextleg.orchestrator.contract.text import listed
from nextleg.orchestrator.git.checkout import CONFLICT_MARK
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.git.trees import GITLINK, Entry
from nextleg.orchestrator.sandbox.lending import is_needed_by_all

from .conventions import SOURCE
from .trees import TreeFiles

LARGEST_MB = 50
_LINK_TARGET = re.compile(rb"(/|[^\n]{0,500}\.\./)[^\n]{0,1000}")
_QUOTED_PATH = re.compile(rb"""["'](/[^"'\n]{2,500})["']""")


class Guarded(NamedTuple):
    tree: str
    """The work without its changes to files that are carried, protected or too large, or that hold a secret."""
    problems: list[Problem]
    unlisted: list[Change]


def guard(store: Store, goal: Goal, secrets: Secrets, before: str, tree: str, files: list[str]) -> Guarded:
    """Check the work from `before` to `tree` against the goal's constraints. `files` are the checkpoint's patterns."""
    changed = store.differences(before, tree)
    problems = []
    carried = [path for path in matching(goal.carry, changed) if path not in store.listing(before).paths]
    if protected := matching(goal.constraints.protected, changed):
        text = f"Protected files never change, so the change to {listed(protected)} was set aside."
        problems.append(Problem(kind="protected", text=text, paths=protected))
    tree = store.overlay(tree, before, [*carried, *protected])

    large = _large(store, store.differences(before, tree))
    allowed = {*matching(goal.large_files, large), *(_large(store, store.differences(tree, before)) if large else ())}
    if refused := [path for path in large if path not in allowed]:
        text = (
            f"A file may not grow above {LARGEST_MB} MB, so {listed(refused)} was set aside. Have the build make it and"
            " git ignore it. Only the user can allow it, in the goal's `large_files`."
        )
        problems.append(Problem(kind="file-size", text=text, paths=refused))
    tree = store.overlay(tree, before, refused)

    present = [path for path, entry in store.differences(before, tree).items() if entry]
    filtered = store.differences(tree, store.with_real_content(tree, present))
    unread = [*(path for path in large if path in allowed), *_large(store, filtered)]
    written = store.read_all(tree, [path for path in present if path not in unread])
    if leaks := _leaks(store, secrets, before, tree, written, unread):
        names = listed(f"{path} ({name})" for path, name in leaks.items())
        text = f"The value of a secret is written in {names}. Take it out, and read it from the environment."
        problems.append(Problem(kind="secret", text=text, paths=list(leaks)))
        tree = store.overlay(tree, before, leaks)
        written = {path: content for path, content in written.items() if path not in leaks}
    if masked := _gaining_marks(store, before, written, [mark(name) for name in secrets.values]):
        text = f"A `[secret:NAME]` mark was copied into {listed(masked)}. It only hides a value from you. Take it out."
        problems.append(Problem(kind="unproved", text=text, paths=masked))
    if conflicts := _gaining_marks(store, before, written, [f"\n{CONFLICT_MARK}"]):
        text = f"Conflict marks are left in {listed(conflicts)}. Merge both sides and remove the marks."
        problems.append(Problem(kind="conflict", text=text, paths=conflicts))

    if leaning := _depending_outside(store, tree, written):
        text = f"{listed(leaning)} would depend on a file outside the repository, which no commit holds. Bring it in."
        problems.append(Problem(kind="unproved", text=text, paths=leaning))

    changes = store.changes(before, tree)
    if (limit := goal.constraints.max_diff_lines) and (lines := sum(change.lines for change in changes)) > limit:
        largest = [change.path for change in sorted(changes, key=lambda change: -change.lines)]
        text = f"The diff has {lines:,} lines, over the limit of {limit:,}. The largest are {listed(largest, 3)}."
        problems.append(Problem(kind="diff-size", text=text, size=lines))
    unlisted = {*outside((change.path for change in changes), files, goal.constraints.may_change)}
    return Guarded(tree, problems, [change for change in changes if change.path in unlisted])


def _large(store: Store, entries: Mapping[str, Entry | None]) -> list[str]:
    """List the files above the limit, by the size of their blobs: none is read, and Git LFS stores only a pointer."""
    blobs = {path: entry[1] for path, entry in entries.items() if entry and entry[0] != GITLINK}
    ids = "".join(f"{blob}\n" for blob in blobs.values()).encode()
    sizes = store.git("cat-file", "--batch-check=%(objectsize)", stdin=ids).splitlines() if ids else []
    return [path for path, size in zip(blobs, sizes, strict=True) if int(size) > LARGEST_MB * 10**6]


def _leaks(
    store: Store, secrets: Secrets, before: str, tree: str, written: dict[str, bytes], unread: list[str]
) -> dict[str, str]:
    """Map each file that holds a secret to that secret's name. Git searches the `unread`, which are too large."""
    leaks: dict[str, str] = {}
    for name, text in secrets.values.items():
        value = os.fsencode(text)
        line = max(value.splitlines(), key=len)
        holders = [path for path, content in written.items() if value in content or text in path]
        holders += [path for path in TreeFiles(store, tree).holding(line, unread) if path in unread] if unread else []
        # A value that the repository holds already is not the work's leak.
        if holders and not TreeFiles(store, before).holding(line, holders):
            leaks = dict.fromkeys(holders, name) | leaks
    return leaks


def _depending_outside(store: Store, tree: str, written: dict[str, bytes]) -> list[str]:
    """List links that lead out, and code that names other code which was written elsewhere during this run."""
    targets = {path: os.fsdecode(text) for path, text in written.items() if _LINK_TARGET.fullmatch(text)}
    ends = {path: posixpath.normpath(posixpath.join(posixpath.dirname(path), to)) for path, to in targets.items()}
    leaving = [path for path, end in ends.items() if end.startswith(("/", "../")) and not is_needed_by_all(Path(end))]
    modes = store.entries(tree) if leaving else {}
    began = (store.path / "ready").stat().st_mtime
    code = {path: {*_QUOTED_PATH.findall(text)} for path, text in written.items() if path.endswith(SOURCE)}
    naming = [path for path, named in code.items() if any(_is_new_code(Path(os.fsdecode(n)), began) for n in named)]
    return sorted({*naming, *(path for path in leaving if modes[path][0] == "120000")})


def _is_new_code(place: Path, since: float) -> bool:
    try:
        files = [] if is_needed_by_all(place) else list(islice(place.iterdir(), 100)) if place.is_dir() else [place]
        return any(file.name.endswith(SOURCE) and file.stat().st_mtime > since for file in files)
    except (OSError, ValueError):
        return False


def _gaining_marks(store: Store, before: str, written: dict[str, bytes], marks: list[str]) -> list[str]:
    """List the files that hold more of these marks than they did. A file counts as starting with a line feed."""

    def count(content: bytes) -> int:
        return sum((b"\n" + content).count(os.fsencode(text)) for text in marks)

    counts = {path: found for path, content in written.items() if (found := count(content))}
    earlier = store.read_all(before, counts)
    return [path for path, found in counts.items() if found > count(earlier.get(path, b""))]
